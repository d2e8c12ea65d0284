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
  const Target& target = machine.target;
  const DotProduct product(task, target);
  const std::vector<int64_t> m_blocks = blocks_of({1, 16, 32, 64, 128, 256, 512, 1024}, product.rows);
  const std::vector<int64_t> n_blocks = blocks_of({32, 64, 128, 256, 512, 1024}, product.columns);
  const int64_t rows = task.typical(product.rows);
  const int64_t columns = task.typical(product.columns);
  const TileShape tile = likeliest(tiles_of(task, product, target), rows, columns, product, target);
  const int64_t row_bytes = product.word_bytes() * task.typical(product.words());

  // Where all the weights stay in the cache, the rows stream past them a few at a time.
  const bool resident = task.inputs[1].constant && row_bytes * columns <= target.l2_bytes / 2;
  const int64_t in_cache = resident ? std::max<int64_t>(target.l1_bytes / 2 / row_bytes, 16)
                                    : std::max<int64_t>(target.l2_bytes / 2 / row_bytes, 64);
  const int64_t side = likeliest_side(task, product, target);
  const int64_t m_block = block_within(m_blocks, side > 1 ? 32 : in_cache, product.rows);
  const int64_t items = task.typical(product.batches) * (m_block == 0 ? 1 : rows / (side * side) / m_block);
  const int64_t splits = items >= 4 * machine.threads ? 1 : machine.threads;
  const Expr run = product.must_pack_rows || (product.direct && !product.has_bytes()) ? product.words()
                                                                                      : product.run_words();

  Space space;
  if (may_use_winograd(task, product, target)) {
    const std::vector all{GemmAlgorithm::direct, GemmAlgorithm::winograd2, GemmAlgorithm::winograd3};
    space.add(kAlgorithm,
              {shares_packing(task, 1) ? std::vector{algorithm_of(side)} : all, algorithm_of(side)});
  }
  space.add(kTile, {tiles_of(task, product, target), tile});
  space.add(kMBlock, {m_blocks, m_block});
  space.add(kNBlock,
            {n_blocks, block_within(n_blocks, splits == 1 ? product.columns->range.max : columns / splits,
                                    product.columns)});
  space.add(kUnroll, {run.as_integer() && run->integer <= 12 ? std::vector<int64_t>{1, 2, run->integer}
                                                             : std::vector<int64_t>{1, 2, 4, 8},
                      2});
  if (product.direct && product.has_bytes() && !product.must_pack_rows)
    space.add(kPackingOfA, {{Packing::in_place, Packing::packed}, Packing::in_place});
  if (!task.inputs[1].constant) return space;
  space.add(kPrefetch, {{false, true}, rows > tile.rows && (!resident || rows <= kRowsToHideWeights)});
  if (product.word == Word::halves && task.inputs[1].type.dtype == DType::int8 && !shares_packing(task, 1) &&
      static_extents(task.inputs[1].type.shape))
    space.add(kIntegerWeights,
              {{IntegerWeights::wide, IntegerWeights::narrow},
               rows < kRowsToRepayWideWeights ? IntegerWeights::narrow : IntegerWeights::wide});
  return space;
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  const DotProduct product(task, machine.target);
  const DotSchedule choices{.tile = schedule[kTile],
                            .m_block = schedule[kMBlock],
                            .n_block = schedule[kNBlock],
                            .unroll = schedule[kUnroll],
                            .prefetch = schedule[kPrefetch],
                            .pack_rows = product.must_pack_rows ||
                                         (product.direct && schedule.find(kPackingOfA) != Packing::in_place),
                            .narrow_weights = schedule[kIntegerWeights] == IntegerWeights::narrow};
  if (const int64_t side = side_of(schedule[kAlgorithm]); side > 1)
    return lower_dot_winograd(task, machine.target, choices, side);
  return lower_dot(task, machine.target, choices);
}

}  // namespace

Family dot_family() { return {takes, space, lower_schedule}; }

}  // namespace hone
