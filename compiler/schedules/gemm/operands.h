// A matmul or a convolution as the GEMM that a target's instruction can read.
//
// K is made of runs, each with a single stride in A. A run is cut into steps: the elements that one
// instruction multiplies, such as 1 float or 4 bytes. A is read in place where the instruction allows.
// Otherwise it is staged (copied whole, beforehand), or packed (copied a block of rows at a time), or both.
//
// For example, take a 3x3 convolution of 16 channels-last bytes with a 4-byte dot product. A row of A is an
// output pixel, and K is 144. If the padding is folded, K is 9 runs of 4 steps, a run for each tap. If the
// rows are packed, the nest sees one run of 36 steps.
#pragma once

#include "compiler/schedules/gemm/nest.h"
#include "compiler/schedules/gemm/view.h"

namespace hone {

// The choices that change what the operands of the GEMM are.
struct OperandSchedule {
  bool transposed = false;  // Vectors run along a matmul's rows, and its operands trade places.
  bool pack_a = false;
  bool fold_pad = false;  // A tap in the padding reads a row of padding, so the data is not copied.
  int64_t pairs = 0;
  bool strassen = false;
  bool byte_pairs = false;  // As in byte_pairs.h.
  bool tiles = false;       // As in matrix_tiles.h.
};

struct Operands : GemmView {
  Operands(const Task& task, const Target& target, const OperandSchedule& schedule = {});

  Instruction instruction;
  int64_t parts = 1;  // That each of M, N and K is cut into: 2 in Strassen's algorithm.
  bool folds_pad = false;
  bool is_staged = false;   // All of A is first copied, with its padding and as the instruction's elements.
  bool packs_rows = false;  // Each block's rows are copied, and K is then one run.
  Shape shape_of_a;         // Where it is read or packed from, which is the copy if it is staged.
  Layout layout_of_a;
  DType dtype_of_a = DType::float32;

  // A run's last step may reach past its end, where B has zeros.
  Expr run_steps() const { return ceil_div(depth, instruction.depth); }
  GemmExtents extents() const;
  // A's stride, in elements, between neighbours in a run of K.
  Expr stride_along_k() const;
  // A's stride, in elements, between rows, if it is the same for all of them.
  std::optional<Expr> stride_of_rows() const;
};

// Whether the operand is a constant of static shape, and so is packed at build time.
bool is_prepacked(const Task& task, int64_t operand = 1);

bool can_fold_pad(const Task& task, const Target& target, bool byte_pairs = false);

}  // namespace hone
