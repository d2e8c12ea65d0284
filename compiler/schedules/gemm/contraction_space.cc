// The contraction family's knobs and their defaults. Operand a is the task's first and b its second.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/algorithm.h"
#include "compiler/schedules/gemm/contraction.h"
#include "compiler/schedules/gemm/winograd.h"

namespace hone {
namespace {

// With fewer rows than this, a packed panel is used too few times to repay the packing.
constexpr int64_t kRowsToRepayPacking = 24;

// With more rows than this, the time to fetch each weight once is small beside its products.
constexpr int64_t kRowsToHideWeights = 256;

// A run of k that is no longer than this may be unrolled whole.
constexpr int64_t kMostUnrolledSteps = 9;

bool is_matmul(const Task& task) { return std::holds_alternative<op::MatMul>(task.anchor); }

int lanes_of(const Task& task, const Target& target) {
  return static_cast<int>(target.vector_bytes / size_of(task.inputs[0].type.dtype));
}

bool takes(const Task& task) {
  if (!is_matmul(task) && !std::holds_alternative<op::Conv>(task.anchor)) return false;
  const DType dtype = task.inputs[0].type.dtype;
  return task.kind != Kind::depthwise && arithmetic_of(task.anchor) == op::Arithmetic::plain &&
         (dtype == DType::float32 || dtype == DType::float64) &&
         !element_count(task.definition.stages[0].reduce_shape).is(0);
}

bool can_turn(const Task& task) {
  return is_matmul(task) && !task.inputs[1].constant && !shares_packing(task, 0);
}

std::vector<int64_t> sides_of(const Task& task, const Target& target) {
  const int64_t likeliest = likeliest_algorithm(task, target).side;
  if (!suits_winograd(task) || shares_packing(task, 1)) return {likeliest};
  // With so few squares the larger weights are as slow to read as the products that they save, and cost
  // memory.
  if (winograd_squares(task, 4)->range.max < 8 && likeliest != 4) return {1, 2};
  return {1, 2, 4};
}

std::vector<TileShape> tiles_of(const Task& task, const Product& product, const Target& target) {
  const int lanes = lanes_of(task, target);
  std::vector<TileShape> tiles = tiles_for(product.rows, product.columns, lanes, target);
  if (shares_packing(task, product.right)) keep_likeliest_width(tiles, product.rows, product.columns, lanes);
  return tiles;
}

TileShape likeliest_for(const Task& task, const Product& product, const Target& target, double blended = 0) {
  return likeliest_tile(tiles_of(task, product, target), task.typical(product.rows),
                        task.typical(product.columns), lanes_of(task, target), 2 * blended);
}

struct Values {
  std::vector<TileShape> tiles;
  std::vector<int64_t> m_blocks, k_blocks, n_blocks, unrolls;
};

Values values_of(const Task& task, const Machine& machine) {
  const std::vector<int64_t> sides = sides_of(task, machine.target);
  const Product product = product_by(task, sides[0]);
  // A turned product may want the tiles and blocks of either side.
  const Expr longer = max(product.rows, product.columns);
  const Expr rows = can_turn(task) ? longer : product.rows;
  const Expr columns = can_turn(task) ? longer : product.columns;

  std::vector<TileShape> tiles = tiles_of(task, product, machine.target);
  if (can_turn(task)) tiles.push_back(likeliest_for(task, product_of(task, true), machine.target));
  for (const int64_t side : sides) {
    for (const bool lean : {false, side > 1})
      tiles.push_back(
          likeliest_for(task, product_by(task, side), machine.target, Algorithm{side, lean}.blended()));
  }
  std::ranges::sort(tiles, {}, [](const TileShape& tile) { return std::pair(tile.columns, tile.rows); });

  std::vector<int64_t> unrolls{1, 2, 4, 8};
  if (product.depth.as_integer() && product.depth->integer <= kMostUnrolledSteps) {
    unrolls = {1, product.depth->integer};
  }
  return {tiles, blocks_of({1, 16, 24, 32, 48, 64, 128, 256, 512, 1024}, rows),
          blocks_of({64, 96, 128, 192, 256, 384, 512, 768, 1024}, product.whole_depth()),
          blocks_of({64, 128, 256, 512, 1024}, columns), unrolls};
}

Schedule guess_winograd(const Task& task, const Machine& machine, const Values& values,
                        const Algorithm& algorithm) {
  const Target& target = machine.target;
  const Product product = product_by(task, algorithm.side);
  // The block knobs are cut to the extents of the space's first algorithm.
  const Product first = product_by(task, sides_of(task, target)[0]);

  const int64_t depth = std::max<int64_t>(task.typical(product.whole_depth()), 1);
  const int64_t points = (algorithm.side + 2) * (algorithm.side + 2);
  const int64_t in_cache = target.l2_bytes / 2 / (points * depth * size_of(task.inputs[0].type.dtype));
  // Each block reads all the weights again, so it has at least enough rows to hide that.
  const int64_t rows = std::max<int64_t>(in_cache, task.typical(product.rows) <= 32 ? 32 : 24);
  return {kAlgorithm.is(algorithm_of(algorithm.side)),
          kWinogradWeights.is(algorithm.lean ? WinogradWeights::lean : WinogradWeights::whole),
          kTile.is(likeliest_for(task, product, target, algorithm.blended())),
          kMBlock.is(block_within(values.m_blocks, rows, first.rows)),
          kKBlock.is(algorithm.lean ? block_within(values.k_blocks, 64, first.whole_depth()) : 0),
          kUnroll.is(nearest(values.unrolls, 4)),
          kPrefetch.is(true),
          kPadding.is(Padding::folded)};
}

Schedule guess_plain_sum(const Task& task, const Machine& machine, const Values& values) {
  const Target& target = machine.target;
  const int lanes = lanes_of(task, target);
  const int64_t bytes = size_of(task.inputs[0].type.dtype);

  Product product = product_of(task, false);
  const bool turned =
      can_turn(task) && task.typical(product.columns) < lanes / 2 && task.typical(product.rows) >= lanes;
  if (turned) product = product_of(task, true);
  const TileShape tile = likeliest_for(task, product, target);
  const int64_t depth = std::max<int64_t>(task.typical(product.whole_depth()), 1);

  const Indices corner(product.outer_depth.size(), 0);
  const auto step_in = [&](int64_t operand, const Indices& from, const Indices& to) {
    return position_of(task.inputs[operand].layout, to) - position_of(task.inputs[operand].layout, from);
  };
  const Expr along_k =
      step_in(product.left, product.left_at(0, 0, corner, 0), product.left_at(0, 0, corner, 1));
  const Expr along_n =
      step_in(product.right, product.right_at(0, corner, 0, 0), product.right_at(0, corner, 0, 1));
  const bool pack_left = along_k->range.max > 1 && task.typical(product.columns) > 2 * tile.columns;
  const bool pack_right = !along_n.is(1) || task.typical(product.rows) >= kRowsToRepayPacking;

  // Where all of the right operand stays in the cache, the rows stream past it a few at a time.
  const bool fits_l2 = depth * task.typical(product.columns) * bytes <= target.l2_bytes / 2;
  const bool resident =
      task.inputs[product.right].constant && fits_l2 && task.typical(product.rows) > kRowsToHideWeights;
  const int64_t rows_in_cache = (resident ? target.l1_bytes / 2 : target.l2_bytes / 2) / (depth * bytes);
  // With few rows the weights set the pace, and short chunks keep their prefetch even.
  const bool streams =
      task.inputs[product.right].constant && task.typical(product.rows) <= kRowsToHideWeights / 4;
  const int64_t chunk =
      streams ? 128 : std::max<int64_t>(target.l1_bytes * 3 / 4 / (tile.columns * bytes), 256);
  const bool one_tile = task.typical(product.rows) <= tile.rows && task.inputs[product.right].constant;
  const bool short_runs = product.depth->range.max < 64;

  const auto packing = [](bool packed) { return packed ? Packing::packed : Packing::in_place; };
  Schedule schedule{
      kTile.is(tile),
      kMBlock.is(
          block_within(values.m_blocks, std::max<int64_t>(rows_in_cache, resident ? 32 : 256), product.rows)),
      kKBlock.is(one_tile || short_runs ? 0 : block_within(values.k_blocks, chunk, product.whole_depth())),
      kUnroll.is(
          nearest(values.unrolls, product.depth->range.max <= kMostUnrolledSteps ? kMostUnrolledSteps : 4)),
      kPrefetch.is(task.inputs[1].constant ? !resident && !one_tile : !fits_l2),
      kPackingOfA.is(packing(turned ? pack_right : pack_left)),
      kPackingOfB.is(packing(turned ? pack_left : pack_right)),
      kVectorAxis.is(turned ? VectorAxis::m : VectorAxis::n)};
  if (can_fold_pad(task)) {
    // Each tile works out its taps' addresses, which only long runs repay. So chunks are as long as the cache
    // allows.
    const bool folded = task.inputs[1].type.shape[1]->range.min >= 64;
    schedule.set(kPadding, folded ? Padding::folded : Padding::apart);
    if (folded && !streams) {
      const bool fits = depth * tile.columns * bytes <= target.l2_bytes / 4;
      schedule.set(kKBlock, fits ? 0 : block_within(values.k_blocks, 512, product.whole_depth()));
    }
  }
  return schedule;
}

Space space(const Task& task, const Machine& machine) {
  const Values values = values_of(task, machine);
  const Algorithm algorithm = likeliest_algorithm(task, machine.target);
  const Schedule guess = algorithm.side > 1 ? guess_winograd(task, machine, values, algorithm)
                                            : guess_plain_sum(task, machine, values);
  Space space;
  const auto add = [&]<typename T>(const Knob<T>& knob, const std::vector<std::type_identity_t<T>>& all) {
    space.add(knob, {all, guess[knob]});
  };
  if (suits_winograd(task)) {
    std::vector<GemmAlgorithm> algorithms;
    for (const int64_t side : sides_of(task, machine.target)) algorithms.push_back(algorithm_of(side));
    add(kAlgorithm, algorithms);
    add(kWinogradWeights, shares_packing(task, 1)
                              ? std::vector{guess[kWinogradWeights]}
                              : std::vector{WinogradWeights::lean, WinogradWeights::whole});
  }
  add(kTile, values.tiles);
  add(kMBlock, values.m_blocks);
  add(kKBlock, values.k_blocks);
  add(kNBlock, values.n_blocks);
  add(kUnroll, values.unrolls);
  if (task.inputs[1].constant || is_matmul(task)) add(kPrefetch, {false, true});
  if (!task.inputs[1].constant) add(kPackingOfB, {Packing::in_place, Packing::packed});
  if (can_fold_pad(task)) add(kPadding, {Padding::folded, Padding::apart});
  if (is_matmul(task)) add(kPackingOfA, {Packing::in_place, Packing::packed});
  if (can_turn(task)) add(kVectorAxis, {VectorAxis::n, VectorAxis::m});
  return space;
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  const bool turned = schedule[kVectorAxis] == VectorAxis::m;
  const ContractionSchedule choices{
      .tile = schedule[kTile],
      .m_block = schedule[kMBlock],
      .n_block = schedule[kNBlock],
      .k_block = schedule[kKBlock],
      .unroll = schedule[kUnroll],
      .prefetch = schedule[kPrefetch],
      .turned = turned,
      .pack_left = schedule[turned ? kPackingOfB : kPackingOfA] == Packing::packed,
      .pack_right = schedule.find(turned ? kPackingOfA : kPackingOfB) != Packing::in_place,
      .fold_pad = schedule[kPadding] == Padding::folded,
      .lean_weights = schedule[kWinogradWeights] == WinogradWeights::lean};
  if (const int64_t side = side_of(schedule[kAlgorithm]); side > 1)
    return lower_winograd(task, machine, choices, side);
  return lower_contraction(task, machine.target, choices);
}

}  // namespace

Family contraction_family() { return {takes, space, lower_schedule}; }

}  // namespace hone
