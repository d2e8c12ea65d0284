// The dot family's knobs and their defaults.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/algorithm.h"
#include "compiler/schedules/gemm/dot.h"

namespace hone {
namespace {

// With more rows than this, the time to fetch each weight once is small beside its products.
constexpr int64_t kRowsToHideWeights = 256;
// With fewer, halving the weights' bytes is worth widening them for each tile.
constexpr int64_t kRowsToRepayWideWeights = 16;

bool takes(const Task& task) {
  return arithmetic_of(task.anchor) != op::Arithmetic::plain && task.kind != Kind::depthwise &&
         element_count(task.definition.stages[0].reduce_shape)->range.min > 0;
}

int lanes_of(const Target& target) { return target.vector_bytes / 4; }

// In pairs of rows and of columns, for an instruction that multiplies matrices.
TileShape likeliest(std::vector<TileShape> tiles, int64_t rows, int64_t columns, const DotProduct& product,
                    const Target& target) {
  const int64_t together = product.rows_together();
  for (TileShape& tile : tiles) tile.rows /= together;
  const TileShape tile = likeliest_tile(tiles, (rows + together - 1) / together, columns,
                                        lanes_of(target) / static_cast<int>(together));
  return {tile.rows * together, tile.columns};
}

std::vector<TileShape> tiles_of(const Task& task, const DotProduct& product, Target target) {
  // Without VNNI a product waits in a register to be added.
  if (product.word == Word::halves && !target.has("vnni"))
    target.vector_registers -= target.architecture == Architecture::aarch64 ? 2 : 1;
  const int64_t together = product.rows_together();
  const int lanes = lanes_of(target);
  const Expr columns = together == 1 ? product.columns : ceil_div(product.columns, lanes) * lanes;
  std::vector<TileShape> tiles =
      tiles_for(ceil_div(product.rows, together), columns, lanes / static_cast<int>(together), target);
  std::erase_if(tiles, [&](const TileShape& tile) { return tile.columns % lanes != 0; });
  for (TileShape& tile : tiles) tile.rows *= together;
  if (!shares_packing(task, 1)) return tiles;
  const int64_t width =
      likeliest(tiles, product.rows->range.max, product.columns->range.max, product, target).columns;
  std::erase_if(tiles, [&](const TileShape& tile) { return tile.columns != width; });
  return tiles;
}

// It reads words where a Hexagon cannot.
bool may_use_winograd(const Task& task, const DotProduct& product, const Target& target) {
  return !target.is_hexagon() && suits_dot_winograd(task, product);
}

// The side of Winograd's squares that takes the fewest products for an image, or 1 for the plain sum.
int64_t likeliest_side(const Task& task, const DotProduct& product, const Target& target) {
  if (!may_use_winograd(task, product, target)) return 1;
  const Shape& shape = task.output.type.shape;
  return std::ranges::min({1, 2, 3}, {}, [&](int64_t side) {
    const Expr products = ceil_div(shape[2], side) * ceil_div(shape[3], side) * (side + 2) * (side + 2);
    return products->integer * (side == 1 ? 4 : 5);
  });
}

Space space(const Task& task, const Machine& machine) {
  const DotProduct product(task, machine.target);
  Knob tiles{"tile", {}};
  for (const TileShape& tile : tiles_of(task, product, machine.target))
    tiles.values.emplace_back(to_string(tile));
  const Expr run = product.must_pack_rows || (product.direct && !product.has_bytes()) ? product.words()
                                                                                      : product.run_words();
  Space knobs{
      tiles, block_knob("m_block", {1, 16, 32, 64, 128, 256, 512, 1024}, product.rows),
      block_knob("n_block", {32, 64, 128, 256, 512, 1024}, product.columns),
      knob_of("unroll", run.as_integer() && run->integer <= 12 ? std::vector<int64_t>{1, 2, run->integer}
                                                               : std::vector<int64_t>{1, 2, 4, 8})};
  if (product.direct && product.has_bytes() && !product.must_pack_rows)
    knobs.push_back({"a", {"in_place", "packed"}});
  if (may_use_winograd(task, product, machine.target)) {
    Knob& algorithm = knobs.emplace_back(Knob{"algorithm", {}});
    for (const int64_t side : {1, 2, 3}) {
      if (!shares_packing(task, 1) || side == likeliest_side(task, product, machine.target))
        algorithm.values.emplace_back(algorithm_named(side));
    }
  }
  if (!task.inputs[1].constant) return knobs;
  knobs.push_back(knob_of("prefetch", {0, 1}));
  if (product.word == Word::halves && task.inputs[1].type.dtype == DType::int8 && !shares_packing(task, 1) &&
      static_extents(task.inputs[1].type.shape))
    knobs.push_back({"weights", {"wide", "narrow"}});
  return knobs;
}

Schedule guess(const Task& task, const Machine& machine) {
  const Target& target = machine.target;
  const DotProduct product(task, target);
  const Space knobs = space(task, machine);
  const int64_t rows = task.typical(product.rows);
  const int64_t columns = task.typical(product.columns);
  const TileShape tile = likeliest(tiles_of(task, product, target), rows, columns, product, target);
  const int64_t row_bytes = product.word_bytes() * task.typical(product.words());

  // Where all the weights stay in the cache, the rows stream past them a few at a time.
  const bool resident = task.inputs[1].constant && row_bytes * columns <= target.l2_bytes / 2;
  const int64_t in_cache = resident ? std::max<int64_t>(target.l1_bytes / 2 / row_bytes, 16)
                                    : std::max<int64_t>(target.l2_bytes / 2 / row_bytes, 64);
  const int64_t side = likeliest_side(task, product, target);
  const int64_t m_block = block_within(knobs, "m_block", side > 1 ? 32 : in_cache, product.rows);
  const int64_t items = task.typical(product.batches) * (m_block == 0 ? 1 : rows / (side * side) / m_block);
  const int64_t splits = items >= 4 * machine.threads ? 1 : machine.threads;
  return nearest_schedule(
      knobs,
      {{"tile", to_string(tile)},
       {"m_block", m_block},
       {"n_block", block_within(knobs, "n_block", splits == 1 ? product.columns->range.max : columns / splits,
                                product.columns)},
       {"unroll", nearest_value(knobs, "unroll", 2)},
       {"a", "in_place"},
       {"algorithm", algorithm_named(side)},
       {"prefetch", rows > tile.rows && (!resident || rows <= kRowsToHideWeights) ? 1 : 0},
       {"weights", rows < kRowsToRepayWideWeights ? "narrow" : "wide"}});
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  const DotProduct product(task, machine.target);
  const DotSchedule choices{
      .tile = parse_tile(word_of(schedule, "tile")),
      .m_block = number_of(schedule, "m_block"),
      .n_block = number_of(schedule, "n_block"),
      .unroll = number_of(schedule, "unroll"),
      .prefetch = has_value(schedule, "prefetch", 1),
      .pack_rows = product.must_pack_rows || (product.direct && !has_value(schedule, "a", "in_place")),
      .narrow_weights = has_value(schedule, "weights", "narrow")};
  for (const int64_t side : {2, 3}) {
    if (has_value(schedule, "algorithm", algorithm_named(side)))
      return lower_dot_winograd(task, machine.target, choices, side);
  }
  return lower_dot(task, machine.target, choices);
}

}  // namespace

Family dot_family() { return {takes, space, guess, lower_schedule}; }

}  // namespace hone
