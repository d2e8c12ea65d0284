// The contraction family's knobs and their defaults. Operand a is the task's first and b its second.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/algorithm.h"
#include "compiler/schedules/gemm/contraction.h"
#include "compiler/schedules/gemm/winograd.h"

namespace hone {
namespace {

constexpr const char* kInPlace = "in_place";
constexpr const char* kPacked = "packed";
constexpr const char* kLean = "lean";
constexpr const char* kWhole = "whole";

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

Space space(const Task& task, const Machine& machine) {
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
  Knob tile_knob{"tile", {}};
  for (const TileShape& tile : tiles) {
    if (tile_knob.values.empty() || tile_knob.values.back() != KnobValue(to_string(tile))) {
      tile_knob.values.emplace_back(to_string(tile));
    }
  }

  std::vector<int64_t> unrolls{1, 2, 4, 8};
  if (product.depth.as_integer() && product.depth->integer <= kMostUnrolledSteps) {
    unrolls = {1, product.depth->integer};
  }
  Space knobs{tile_knob, block_knob("m_block", {1, 16, 24, 32, 48, 64, 128, 256, 512, 1024}, rows),
              block_knob("k_block", {64, 96, 128, 192, 256, 384, 512, 768, 1024}, product.whole_depth()),
              block_knob("n_block", {64, 128, 256, 512, 1024}, columns), knob_of("unroll", unrolls)};
  if (suits_winograd(task)) {
    Knob weights{"weights", {kLean, kWhole}};
    if (shares_packing(task, 1))
      weights.values = {likeliest_algorithm(task, machine.target).lean ? kLean : kWhole};
    knobs.insert(knobs.begin(), {{"algorithm", {}}, weights});
    for (const int64_t side : sides) knobs[0].values.emplace_back(algorithm_named(side));
  }
  if (task.inputs[1].constant || is_matmul(task)) knobs.push_back(knob_of("prefetch", {0, 1}));
  if (!task.inputs[1].constant) knobs.push_back({"b", {kInPlace, kPacked}});
  if (can_fold_pad(task)) knobs.push_back({"pad", {"folded", "apart"}});
  if (is_matmul(task)) knobs.push_back({"a", {kInPlace, kPacked}});
  if (can_turn(task)) knobs.push_back({"vector_axis", {"n", "m"}});
  return knobs;
}

Schedule guess_winograd(const Task& task, const Machine& machine, const Algorithm& algorithm) {
  const Target& target = machine.target;
  const Space knobs = space(task, machine);
  const Product product = product_by(task, algorithm.side);
  // The block knobs are cut to the extents of the space's first algorithm.
  const Product first = product_by(task, sides_of(task, target)[0]);

  const int64_t depth = std::max<int64_t>(task.typical(product.whole_depth()), 1);
  const int64_t points = (algorithm.side + 2) * (algorithm.side + 2);
  const int64_t in_cache = target.l2_bytes / 2 / (points * depth * size_of(task.inputs[0].type.dtype));
  // Each block reads all the weights again, so it has at least enough rows to hide that.
  const int64_t rows = std::max<int64_t>(in_cache, task.typical(product.rows) <= 32 ? 32 : 24);
  Schedule schedule{{"algorithm", algorithm_named(algorithm.side)},
                    {"weights", algorithm.lean ? kLean : kWhole},
                    {"tile", to_string(likeliest_for(task, product, target, algorithm.blended()))},
                    {"m_block", block_within(knobs, "m_block", rows, first.rows)},
                    {"k_block", algorithm.lean ? block_within(knobs, "k_block", 64, first.whole_depth()) : 0},
                    {"n_block", 0},
                    {"unroll", nearest_value(knobs, "unroll", 4)},
                    {"prefetch", 1}};
  if (can_fold_pad(task)) schedule["pad"] = "folded";
  return schedule;
}

Schedule guess_plain_sum(const Task& task, const Machine& machine) {
  const Target& target = machine.target;
  const int lanes = lanes_of(task, target);
  const int64_t bytes = size_of(task.inputs[0].type.dtype);
  const Space knobs = space(task, machine);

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

  Schedule schedule{
      {"tile", to_string(tile)},
      {"m_block",
       block_within(knobs, "m_block", std::max<int64_t>(rows_in_cache, resident ? 32 : 256), product.rows)},
      {"k_block", one_tile || short_runs ? 0 : block_within(knobs, "k_block", chunk, product.whole_depth())},
      {"n_block", 0},
      {"unroll", nearest_value(knobs, "unroll",
                               product.depth->range.max <= kMostUnrolledSteps ? kMostUnrolledSteps : 4)}};
  const auto choose = [&](const char* knob, bool packed) { schedule[knob] = packed ? kPacked : kInPlace; };
  if (task.inputs[1].constant) {
    schedule["prefetch"] = resident || one_tile ? 0 : 1;
  } else {
    choose("b", turned ? pack_left : pack_right);
    if (is_matmul(task)) schedule["prefetch"] = fits_l2 ? 0 : 1;
  }
  if (suits_winograd(task)) schedule.insert({{"algorithm", algorithm_named(1)}, {"weights", kWhole}});
  if (can_fold_pad(task)) {
    // Each tile works out its taps' addresses, which only long runs repay. So chunks are as long as the cache
    // allows.
    const bool folded = task.inputs[1].type.shape[1]->range.min >= 64;
    schedule["pad"] = folded ? "folded" : "apart";
    if (folded && !streams) {
      const bool fits = depth * tile.columns * bytes <= target.l2_bytes / 4;
      schedule["k_block"] = fits ? 0 : block_within(knobs, "k_block", 512, product.whole_depth());
    }
  }
  if (is_matmul(task)) choose("a", turned ? pack_right : pack_left);
  if (can_turn(task)) schedule["vector_axis"] = turned ? "m" : "n";
  return schedule;
}

Schedule guess(const Task& task, const Machine& machine) {
  const Algorithm algorithm = likeliest_algorithm(task, machine.target);
  return algorithm.side > 1 ? guess_winograd(task, machine, algorithm) : guess_plain_sum(task, machine);
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  const bool turned = has_value(schedule, "vector_axis", "m");
  const ContractionSchedule choices{.tile = parse_tile(word_of(schedule, "tile")),
                                    .m_block = number_of(schedule, "m_block"),
                                    .n_block = number_of(schedule, "n_block"),
                                    .k_block = number_of(schedule, "k_block"),
                                    .unroll = number_of(schedule, "unroll"),
                                    .prefetch = has_value(schedule, "prefetch", 1),
                                    .turned = turned,
                                    .pack_left = has_value(schedule, turned ? "b" : "a", kPacked),
                                    .pack_right = !has_value(schedule, turned ? "a" : "b", kInPlace),
                                    .fold_pad = has_value(schedule, "pad", "folded"),
                                    .lean_weights = has_value(schedule, "weights", kLean)};
  for (const int64_t side : {2, 4}) {
    if (has_value(schedule, "algorithm", algorithm_named(side)))
      return lower_winograd(task, machine, choices, side);
  }
  return lower_contraction(task, machine.target, choices);
}

}  // namespace

Family contraction_family() { return {takes, space, guess, lower_schedule}; }

}  // namespace hone
