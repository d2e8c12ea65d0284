// Picks the nest's parts for a matmul, or for a convolution whose rows are its pixels.
#include "compiler/schedules/gemm/gemm.h"

#include <memory>

#include "compiler/schedules/gemm/byte_pairs.h"
#include "compiler/schedules/gemm/epilogue.h"
#include "compiler/schedules/gemm/formats.h"
#include "compiler/schedules/gemm/matrix_tiles.h"
#include "compiler/schedules/gemm/partial_sums.h"
#include "compiler/schedules/gemm/scaled/paired.h"
#include "compiler/schedules/gemm/scaled/strassen.h"
#include "compiler/schedules/gemm/unsigned_dot.h"

namespace hone {

Kernel lower_direct(const Task& task, const Machine& machine, const GemmSchedule& schedule) {
  const Operands operands(task, machine.target, schedule.operands);
  Nest nest(task, machine, operands.instruction, operands.extents(), schedule.nest);
  if (schedule.operands.strassen || schedule.operands.pairs > 0) {
    (schedule.operands.strassen ? emit_strassen : emit_paired)(nest, operands);
    return std::move(nest.kernel);
  }

  FusedEpilogue epilogue(nest, operands);
  const bool narrow = schedule.weights == Weights::narrow || has_narrow_weights(arithmetic_of(task.anchor));
  std::unique_ptr<SourceOfA> a;
  if (operands.packs_rows) {
    a = std::make_unique<PackedRows>(nest, operands);
  } else {
    a = std::make_unique<RowsInPlace>(nest, operands);
  }
  std::unique_ptr<FormatOfB> b;
  if (is_prepacked(task, operands.b_input)) {
    nest.kernel.packings[operands.b_input] = packing_of_b(task, operands, nest.cut.width, narrow);
    b = std::make_unique<PackedWeights>(nest,
                                        PackedWeights::Format{.operand = operands.b_input, .narrow = narrow});
  } else {
    b = std::make_unique<ComputedB>(nest, operands, schedule.pack_b);
  }
  std::unique_ptr<Microkernel> microkernel = std::make_unique<Microkernel>();
  if (operands.instruction.word == Word::unsigned_bytes)
    microkernel = std::make_unique<UnsignedDot>(nest, *a);
  if (operands.instruction.word == Word::byte_pairs) {
    auto pairs = std::make_unique<BytePairs>(nest);
    nest.kernel.packings[1] = pairs->packing(nest.kernel.packings[1]);
    microkernel = std::move(pairs);
  }
  if (steps_of_partial_sums(operands.instruction) > 0)
    microkernel = std::make_unique<PartialSums>(nest, operands);
  if (operands.instruction.in_tiles) microkernel = std::make_unique<MatrixTiles>(nest);
  nest.emit(*a, *b, *microkernel, epilogue);
  return std::move(nest.kernel);
}

}  // namespace hone
