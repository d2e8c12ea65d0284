// A GEMM by weights of a few bits, in blocks that each have a scale: which instruction multiplies them, and
// how.
//
// The weights stay as they are stored. Each lane of a vector loads one 32-bit word of a column's codes, and
// shifts and masks take it apart into a few fields, each of which is one operand of the instruction. With
// 4-bit codes and a dot product of four bytes, a word has two:
//
//   word     k0 k1 | k2 k3 | k4 k5 | k6 k7
//   field 0  k0      k2      k4      k6          word & 0x0f0f0f0f
//   field 1  k1      k3      k5      k7          word >> 4 & 0x0f0f0f0f
//
// A's elements are put in that order when they are rounded. A step of the nest is one group of K, which has
// one scale in A and one in B. The codes are not centred: (code - zero) * a sums to code * a less zero * a's
// own sum.
#pragma once

#include "compiler/schedules/gemm/microkernel.h"
#include "compiler/schedules/gemm/view.h"
#include "support/target.h"

namespace hone {

inline constexpr int64_t kWordBytes = 4;

struct BlockForm : GemmView {
  BlockForm(const Task& task, const Target& target);

  op::BlockMatMul op;
  Instruction instruction;

  int lanes() const { return instruction.accumulator.lanes; }
  int64_t groups() const { return depth->integer / op.group(); }
  int64_t words_in_group() const { return op.group() * op.bits / 32; }
  int64_t elements_in_field() const { return kWordBytes / size_of(instruction.element); }
  int64_t fields_in_word() const { return 32 / op.bits / elements_in_field(); }

  // A group of A is so many operands of the instruction. Its step and its sum follow them, in the same form.
  int64_t operands_in_group() const { return op.group() / elements_in_field() / instruction.rows_together(); }
  int64_t operands_in_record() const { return operands_in_group() + (op.rounds_data ? 2 : 0); }

  // What is taken off the codes so that they fit an instruction for signed bytes.
  int64_t lowering() const;

  // The zero of the fields, where no operand gives it.
  int64_t fixed_zero() const { return (1 << (op.bits - 1)) - lowering(); }

  // Whether a tile's sums over one group fit the registers, and with `copies` at 2 its float32 sums beside
  // them.
  bool fits(int64_t rows, int64_t vectors, int64_t copies = 1) const;
};

}  // namespace hone
