// The knobs of a GEMM by weights in blocks, and the parts that it plugs into the nest.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/block_weights.h"
#include "compiler/schedules/choices.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/blocks/products.h"
#include "compiler/schedules/gemm/blocks/rows.h"
#include "compiler/schedules/gemm/epilogue.h"
#include "compiler/schedules/gemm/operands.h"

namespace hone {
namespace {

constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 4;

// With fewer rows of A than this, the GEMM is bound by the time to read the weights.
constexpr int64_t kManyRows = 16;

bool takes(const Task& task) {
  const auto* op = std::get_if<op::BlockMatMul>(&task.anchor);
  return op != nullptr && is_prepacked(task, kBlockCodes) && is_prepacked(task, kBlockScales) &&
         (!op->has_zeros || is_prepacked(task, kBlockZeros));
}

// Estimates a tile's overhead in instructions for each multiply-add: decoding the weights, which the tile's
// rows share, and loading A, which its vectors share.
double cost_of(const BlockForm& form, TileShape tile, int64_t rows) {
  const int64_t tiles = (rows + tile.rows - 1) / tile.rows;
  const int64_t vectors = tile.columns / form.lanes();
  return (2.0 * static_cast<double>(tiles) + static_cast<double>(rows) / static_cast<double>(vectors)) /
         static_cast<double>(rows);
}

Choices<TileShape> tiles_for(const BlockForm& form, int64_t rows) {
  const int64_t together = form.instruction.rows_together();
  const Expr groups = ceil_div(form.rows, together);
  Choices<TileShape> tiles;
  for (int64_t vectors = 1; vectors <= std::min(kMostVectors, vectors_in(form.columns, form.lanes()));
       ++vectors) {
    int64_t tallest = std::clamp<int64_t>((rows + together - 1) / together, 1, kMostRows);
    while (tallest > 1 && !form.fits(tallest * together, vectors)) --tallest;
    for (int64_t most = (tallest + 1) / 2; most <= tallest; ++most) {
      const TileShape tile{RowTiling(groups, most).height() * together, vectors * form.lanes()};
      if (tiles.values.empty() || tiles.values.back() != tile) tiles.values.push_back(tile);
    }
  }
  tiles.likeliest = rows <= 1 ? tiles.values[0] : std::ranges::min(tiles.values, {}, [&](TileShape tile) {
    return cost_of(form, tile, rows);
  });
  return tiles;
}

Space space(const Task& task, const Machine& machine) {
  const BlockForm form(task, machine.target);
  const int64_t rows = task.typical(form.rows);
  Space space;
  space.add(kTile, tiles_for(form, rows));
  space.add(kMBlock, given(kTile), [&](TileShape tile) {
    // Each block of A's rows reads all the weights again, and should stay in the L2 cache meanwhile.
    const int64_t row_bytes =
        form.groups() * form.operands_in_record() * kWordBytes * form.instruction.rows_together();
    Counts blocks{at_most({32, 64, 128, 256}, std::max(rows, kManyRows))};
    blocks.likeliest = nearest(blocks.values, machine.target.l2_bytes / 2 / row_bytes);
    const Expr tiles = ceil_div(form.rows, tile.rows);
    return distinct(blocks,
                    [&](int64_t block) { return Blocks(tiles, (block + tile.rows - 1) / tile.rows).size; });
  });
  if (machine.threads > 1 && rows > 1)
    space.add(kSplit, {{Split::blocks, Split::panels}, rows >= kManyRows ? Split::panels : Split::blocks});
  space.add(kPrefetchBytes, given(kTile), [&](TileShape tile) {
    const int64_t unit =
        tile.columns * (tile.columns == form.lanes() ? form.words_in_group() * kWordBytes
                                                     : task.inputs[kBlockCodes].type.shape[1]->integer);
    return distinct(Counts{{0, 1024, 2048, 4096, 8192}, 2048},
                    [&](int64_t bytes) { return (bytes + unit - 1) / unit; });
  });
  return space;
}

// The task without the stages before its sum. The GEMM nest expects the sum to be the first stage, and
// GroupedRows does the quantisation of A that the earlier stages describe.
Task from_the_sum_on(const Task& task) {
  Task own = task;
  const int64_t inputs = std::ssize(task.inputs);
  const int64_t earlier = &sum_of(task) - task.definition.stages.data();
  std::vector<Stage>& stages = own.definition.stages;
  stages.erase(stages.begin(), stages.begin() + earlier);
  for (Stage& stage : std::span(stages).subspan(1))
    stage.body = renumber_tensors(
        stage.body, [&](int64_t tensor) { return tensor < inputs ? tensor : tensor - earlier; });
  return own;
}

Kernel lower_blocks(const Task& task, const Machine& machine, const Schedule& schedule) {
  const BlockForm form(task, machine.target);
  const Task rest = from_the_sum_on(task);
  Nest nest(rest, machine, form.instruction,
            {.batches = 1,
             .rows = ceil_div(form.rows, form.instruction.rows_together()),
             .columns = form.columns,
             .steps = form.groups()},
            {.tile = schedule[kTile], .m_block = schedule[kMBlock], .split = schedule[kSplit]});
  GroupedRows rows(nest, form);
  BlockWeights weights(nest, form, schedule[kPrefetchBytes]);
  GroupProducts products(nest, form, weights);
  FusedEpilogue epilogue(nest, form);
  nest.emit(rows, weights, products, epilogue);
  return std::move(nest.kernel);
}

}  // namespace

Family block_gemm_family() { return {takes, space, lower_blocks}; }

}  // namespace hone
