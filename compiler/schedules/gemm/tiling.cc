#include "compiler/schedules/gemm/tiling.h"

#include <algorithm>
#include <utility>

namespace hone {
namespace {

// More rows than this take more address registers than there are.
constexpr int64_t kMaxRows = 14;
constexpr int64_t kMaxVectors = 8;

int64_t pieces(int64_t extent, int64_t size) { return (extent + size - 1) / size; }

}  // namespace

std::vector<TileShape> tiles_for(const Instruction& instruction, const Expr& rows, const Expr& columns) {
  const int64_t together = instruction.rows_together();
  const int lanes = instruction.accumulator.lanes;
  if (instruction.in_tiles) {
    const int64_t height =
        RowTiling(rows, std::clamp<int64_t>(rows->range.max, 1, 2 * loop::kMostTileRows)).height();
    return {{height, columns->range.max > lanes ? 2 * lanes : lanes}};
  }
  const Expr groups = ceil_div(rows, together);
  std::vector<TileShape> tiles;
  const int64_t widest =
      std::clamp<int64_t>(pieces(columns->range.max, lanes), 1,
                          instruction.pairs > 0 ? kMostScaledVectors : kMaxVectors / together);
  for (int64_t vectors = 1; vectors <= widest; ++vectors) {
    int64_t tallest = std::clamp<int64_t>(groups->range.max, 1, kMaxRows);
    while (!instruction.fits(tallest, vectors * together)) --tallest;
    for (int64_t most = tallest / 2 + 1; most <= tallest; ++most) {
      const TileShape tile{RowTiling(groups, most).height() * together, vectors * lanes};
      if (tiles.empty() || tiles.back() != tile) tiles.push_back(tile);
    }
  }
  // A tile with one row loads as much as it multiplies, which is only worth it where there is just one.
  if (groups->range.max > 1)
    std::erase_if(tiles, [&](const TileShape& tile) { return tile.rows == together; });
  return tiles;
}

double cycles_for(const Instruction& instruction, TileShape tile, int64_t rows, int64_t columns,
                  double extra) {
  const int64_t together = instruction.rows_together();
  const int64_t lanes = instruction.accumulator.lanes / together;
  // A multiply-add takes four cycles, and each load costs a little even when the load units have room.
  const auto step = [&](int64_t height, int64_t vectors) {
    const double more = extra * static_cast<double>(vectors);
    const double loads = static_cast<double>(height + vectors) + more;
    const double arithmetic = std::max((static_cast<double>(height * vectors) + more) / 2, 4.5);
    const double saved =
        static_cast<double>(instruction.pairs) * (instruction.mixes(height, vectors) ? 1 : 0.8) / 6;
    // A paired tile's B comes from the second-level cache, at a pace that only a tall tile hides.
    const double fetching = instruction.pairs > 0 ? static_cast<double>(vectors) / 6 : 0;
    return std::max(arithmetic * (1 - saved), loads / 2) + loads / 16 + fetching;
  };
  const int64_t height = tile.rows / together;
  const int64_t count = pieces(pieces(rows, together), height);
  const int64_t shorter = std::min(count * height - pieces(rows, together), count);
  const auto panel = [&](int64_t width) {
    return static_cast<double>(count - shorter) * step(height, width) +
           static_cast<double>(shorter) * step(height - 1, width);
  };
  const int64_t vectors = pieces(columns, lanes);
  const int64_t width = tile.columns / lanes;
  const int64_t whole = vectors / width;
  return static_cast<double>(whole) * panel(width) + (vectors % width == 0 ? 0 : panel(vectors % width));
}

RowTiling::RowTiling(Expr rows, int64_t most)
    : rows_(std::move(rows)), tiles_(ceil_div(rows_, most)), height_(most) {
  if (rows_.as_integer() > 0) height_ = pieces(rows_->integer, tiles_->integer);
}

Expr RowTiling::first_row(const Expr& tile) const {
  const Expr full = tile * height_;
  return rows_.as_integer() ? min(full, rows_ - (tiles_ - tile) * (height_ - 1)) : min(full, rows_);
}

void RowTiling::dispatch(loop::Builder& b, const Expr& tile,
                         const std::function<void(int64_t, const RowAt&)>& body) const {
  const bool fixed = rows_.as_integer().has_value();
  const Expr whole = fixed ? rows_ - tiles_ * (height_ - 1) : rows_ / height_;
  const auto plain = [&] { body(height_, [&](const Expr& place) { return tile * height_ + place; }); };
  if (whole == tiles_) return plain();
  b.when(tile < whole, plain, [&] {
    if (fixed)
      return body(height_ - 1, [&](const Expr& place) { return tile * (height_ - 1) + whole + place; });
    const Expr left = rows_ - whole * height_;
    int64_t covered = 0;
    for (int64_t thirds = 1; thirds <= 3; ++thirds) {
      const int64_t height = pieces((height_ - 1) * thirds, 3);
      if (height == covered) continue;
      b.when(left > std::exchange(covered, height) && left <= height, [&] {
        body(height, [&](const Expr& place) { return min(tile * height_ + place, rows_ - 1); });
      });
    }
  });
}

}  // namespace hone
