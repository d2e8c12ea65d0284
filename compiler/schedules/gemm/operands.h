// A matmul or a convolution as the GEMM that a target's instruction can read.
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
  // Elements from one of a run to the next.
  Expr stride_along_k() const;
  // Likewise from one row to the next, if that is always the same.
  std::optional<Expr> stride_of_rows() const;
};

// Whether the task's second operand is packed at build time.
bool is_prepacked(const Task& task, int64_t operand = 1);

bool can_fold_pad(const Task& task, const Target& target, bool byte_pairs = false);

}  // namespace hone
