// The knobs of a fused kernel: `band`, the rows in a tile, and then each stage's knobs for such a tile,
// prefixed with the stage's number, as in "2.unroll".
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/fused/kernel.h"

namespace hone {
namespace {

// The knobs that are searched for each stage. The others take their defaults for the tile's size.
const std::vector<std::string_view> kStageKnobs{kAlgorithm.name, kTile.name,       kUnroll.name,
                                                kKBlock.name,    kPackingOfB.name, kChannelBlock.name};

Expr height_of(const Task& fused) { return fused.output.type.shape[row_axis_of(fused)]; }

// The rows in a tile, when the height is split evenly into tiles of at most `tile` rows.
Expr rows_of(const Task& fused, int64_t tile) {
  const Expr height = height_of(fused);
  return tile >= height->range.max ? height : min(ceil_div(height, max(ceil_div(height, tile), 1)), tile);
}

std::vector<int64_t> tile_heights(const Task& fused) {
  const Expr height = height_of(fused);
  std::vector<int64_t> tiles;
  if (is_of_images(fused.fused_stages)) {
    for (int64_t rows = 1; rows <= std::min<int64_t>(height->integer, 28); ++rows) {
      if (height->integer % rows == 0) tiles.push_back(rows);
    }
    return tiles;
  }
  for (const int64_t most : {24, 48, 64, 96, 128, 192, 256}) {
    tiles.push_back(rows_of(fused, most)->range.max);
    // Taller tiles are the same at the size that is timed.
    if (most >= fused.typical(height)) break;
  }
  return tiles;
}

// The default tile height: the tallest whose scratch fits the cache and that leaves a tile for each thread.
// Attention packs its keys and values for each tile, so it wants more rows. So does a kernel whose weights
// each tile must fetch from beyond the cache.
int64_t likeliest_height(const Task& fused, const Machine& machine) {
  const std::vector<int64_t> tiles = tile_heights(fused);
  const Shape& shape = fused.output.type.shape;
  const int64_t batch =
      fused.typical(element_count({shape.begin(), shape.begin() + batch_axes_of(fused.fused_stages)}));
  int64_t weights = 0;
  for (const Operand& input : fused.inputs) weights += input.constant ? most_bytes(input.type) : 0;
  const int64_t room = machine.target.l2_bytes / (weights > 2 * machine.target.l2_bytes ? 2 : 4);
  int64_t best = tiles[0];
  for (const int64_t tile : tiles) {
    const Expr rows = rows_of(fused, tile);
    int64_t bytes = 0;
    for (size_t stage = 1; stage < fused.fused_stages.size(); ++stage)
      bytes += fused.typical(bytes_fed_to(fused, stage, rows));
    const bool fits = bytes <= room || fused.typical(rows) <= (fused.kind == Kind::attention ? 96 : 2);
    if (fits && batch * fused.typical(height_of(fused)) >= fused.typical(rows) * machine.threads) best = tile;
  }
  return best;
}

Space space(const Task& fused, const Machine& machine) {
  Space space;
  space.add(kBand, {tile_heights(fused), likeliest_height(fused, machine)});
  for (size_t stage = 0; stage < fused.fused_stages.size(); ++stage) {
    const auto knobs_for = [&](const Expr& rows) {
      return space_of(fused_row_tile(fused, stage, rows).task, machine).only(kStageKnobs);
    };
    if (stage < window_stage_of(fused.fused_stages)) {
      space.nest(prefix_of_stage(stage), given(), [&] { return knobs_for(1); });
    } else {
      space.nest(prefix_of_stage(stage), given(kBand),
                 [&](int64_t tile) { return knobs_for(rows_of(fused, tile)); });
    }
  }
  return space;
}

Kernel lower_fused(const Task& fused, const Machine& machine, const Schedule& schedule) {
  return lower_in_row_tiles(fused, rows_of(fused, schedule[kBand]), [&](size_t stage, const Task& tile) {
    return family_of(tile).lower(tile, machine,
                                 space_of(tile, machine).adapt(schedule.under(prefix_of_stage(stage))));
  });
}

}  // namespace

std::string prefix_of_stage(size_t stage) { return std::to_string(stage + 1) + "."; }

Family fused_family() {
  return {[](const Task& task) { return !task.fused_stages.empty(); }, space, lower_fused};
}

}  // namespace hone
