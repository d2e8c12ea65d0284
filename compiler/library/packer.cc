// The result is made in pieces of about a megabyte, which stay in the cache until they are written. A piece
// is a range of one axis, all of the later axes, and one index of the earlier ones. So a float32 result of
// 2x1000x1024 has a grid of 2x4 pieces, each 1x256x1024 but for the last two, which are 1x232x1024.
#include "compiler/library/packer.h"

#include <algorithm>

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/link.h"
#include "compiler/expr/rewrite.h"
#include "compiler/library/kernel_table.h"
#include "runtime/cpu.h"
#include "runtime/kernel_abi.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr const char* kSymbol = "pack";
constexpr int64_t kPieceBytes = int64_t{1} << 20;

Target baseline() {
  return packing_target((hone_cpu_features() & HONE_CPU_AARCH64) != 0 ? Architecture::aarch64
                                                                      : Architecture::x86_64);
}

std::string compile(const Definition& packing) {
  codegen::Unit unit;
  unit.exports[add_kernel(unit, kSymbol, lower_packing(packing, baseline()), baseline()).name] = kSymbol;
  return codegen::link_standalone(codegen::compile_unit(unit, baseline()), baseline());
}

// How many indices of this axis fit in a piece, or 0 if even one is too large.
int64_t indices_in_a_piece(const TensorType& type, size_t axis) {
  const int64_t later = element_count({type.shape.begin() + axis + 1, type.shape.end()})->integer;
  return kPieceBytes / std::max<int64_t>(later * size_of(type.dtype), 1);
}

Shape grid_of(const TensorType& type) {
  Shape grid;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) {
    const int64_t taken = indices_in_a_piece(type, axis);
    grid.push_back(ceil_div(type.shape[axis], std::max<int64_t>(taken, 1)));
    if (taken > 0) break;
  }
  return grid;
}

Definition piece_of(Definition packing, const Shape& grid) {
  const Stage whole = packing.result();
  Shape shape = whole.type.shape;
  Indices starts(shape.size(), 0);
  for (int64_t axis = 0; axis < std::ssize(grid); ++axis) {
    if (grid[axis]->integer <= 1) continue;
    const int64_t taken = std::max<int64_t>(indices_in_a_piece(whole.type, axis), 1);
    starts[axis] = dimension("piece" + std::to_string(axis), axis, {0, grid[axis]->integer - 1}) * taken;
    shape[axis] = min(shape[axis] - starts[axis], taken);
  }
  const auto body = [&](Indices i, const Indices& /*r*/) {
    for (size_t axis = 0; axis < i.size(); ++axis) i[axis] = i[axis] + starts[axis];
    return substitute(whole.body, whole.axes, i);
  };
  packing.stages.back() = reduce_stage(shape, whole.reduction, whole.reduce_shape, body);
  return packing;
}

}  // namespace

Target packing_target(Architecture architecture) {
  return architecture == Architecture::aarch64 ? parse_target("aarch64-linux") : baseline_x86_64();
}

Packer::Packer(const Definition& packing)
    : grid_(grid_of(packing.result().type)),
      piece_(piece_of(packing, grid_)),
      code_(SharedObject::from_bytes(compile(piece_))) {}

void Packer::pack(const Tensor& contents, const ByteSink& sink) const {
  const auto& kernel = *static_cast<const HoneKernel*>(code_.symbol(kSymbol));
  const TensorType& type = piece_.result().type;
  const Expr bytes = element_count(type.shape) * size_of(type.dtype);
  const Tensor piece(DType::uint8, {bytes->range.max});
  const Tensor stages(DType::uint8, {kernel.shared_bytes});
  const std::vector<void*> operands{contents.bytes().data(), piece.bytes().data()};
  std::vector<int64_t> place;
  const auto run = [&](HonePhase phase) {
    ensure(phase(operands.data(), place.data(), stages.bytes().data(), nullptr, 0, 1) == HONE_OK,
           "a packing succeeds");
  };
  const std::span phases(kernel.phases, kernel.phase_count);
  std::ranges::for_each(phases.first(phases.size() - 1), run);
  for (int64_t number = 0; number < element_count(grid_)->integer; ++number) {
    place.clear();
    for (const Expr& index : unflatten(number, grid_)) place.push_back(index->integer);
    run(phases.back());
    sink({piece.elements<char>().data(), static_cast<size_t>(evaluate_extent(bytes, place))});
  }
}

}  // namespace hone
