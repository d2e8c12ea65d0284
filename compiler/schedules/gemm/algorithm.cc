#include "compiler/schedules/gemm/algorithm.h"

#include <algorithm>
#include <array>

#include "compiler/schedules/gemm/winograd.h"

namespace hone {
namespace {

// In cycles, a product takes the longer of its arithmetic and of reading its weights from memory, and part of
// the shorter.
double cycles_of(const Task& task, const Target& target, const Algorithm& algorithm) {
  constexpr double kWeightsPerCycle = 1;
  constexpr double kCyclesPerTransformedVector = 3;
  constexpr double kRowsInATile = 8;
  const auto most = [](const Expr& extent) { return static_cast<double>(extent->range.max); };
  const Product product = product_by(task, algorithm.side);
  const double lanes = most(target.vector_bytes / size_of(task.inputs[0].type.dtype));
  const double line = algorithm.side == 1 ? 1 : static_cast<double>(algorithm.side + 2);
  const double weights = line * line * most(product.whole_depth() * product.columns);
  // A blend takes two multiply-adds in each tile.
  const double arithmetic =
      most(product.rows) * weights * (1 + 2 * algorithm.blended() / kRowsInATile) / (2 * lanes);
  const double transformed =
      algorithm.side == 1 ? 0 : line * line * most(product.rows * (product.depth + product.columns));
  const double reading = weights * (1 - algorithm.blended()) / kWeightsPerCycle;
  return std::max(arithmetic, reading) + std::min(arithmetic, reading) / 4 +
         transformed / lanes * kCyclesPerTransformedVector;
}

}  // namespace

Product product_by(const Task& task, int64_t side) {
  Product product = product_of(task, false);
  if (side == 1) return product;
  product.rows = winograd_squares(task, side);
  product.outer_depth = {};
  product.depth = task.inputs[0].type.shape[1];
  return product;
}

Algorithm likeliest_algorithm(const Task& task, const Target& target) {
  if (!suits_winograd(task)) return {};
  return std::ranges::min(std::to_array<Algorithm>({{1}, {2}, {2, true}, {4}, {4, true}}), {},
                          [&](const Algorithm& algorithm) { return cycles_of(task, target, algorithm); });
}

}  // namespace hone
