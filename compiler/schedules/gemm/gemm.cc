// Picks the nest's parts for a matmul, or for a convolution whose rows are its pixels.
#include "compiler/schedules/gemm/gemm.h"

#include <memory>

#include "compiler/schedules/gemm/byte_pairs.h"
#include "compiler/schedules/gemm/epilogue.h"
#include "compiler/schedules/gemm/formats.h"
#include "compiler/schedules/gemm/paired.h"
#include "compiler/schedules/gemm/unsigned_dot.h"

namespace hone {

Kernel lower_direct(const Task& task, const Machine& machine, const GemmSchedule& schedule) {
  const Operands operands(task, machine.target, schedule.operands);
  Nest nest(task, machine, operands.instruction, operands.extents(), schedule.nest);
  FusedStages epilogue(nest, operands);
  const bool narrow = schedule.weights == Weights::narrow;

  if (operands.instruction.pairs > 0) {
    const PairedHeader header(nest.extents.steps->integer, nest.cut.panels->integer, nest.cut.width);
    nest.kernel.packings[1] =
        paired_packing(packing_of_b(task, operands, nest.cut.width, false), nest, header);
    PairedRows a(nest, operands);
    PackedWeights b(nest, {.header_bytes = header.size * size_of(DType::float32)});
    PairedProducts microkernel(nest, operands, a, header);
    nest.emit(a, b, microkernel, epilogue);
    return std::move(nest.kernel);
  }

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
  nest.emit(*a, *b, *microkernel, epilogue);
  return std::move(nest.kernel);
}

}  // namespace hone
