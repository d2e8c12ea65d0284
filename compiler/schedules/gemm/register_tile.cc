#include "compiler/schedules/gemm/register_tile.h"

#include <algorithm>
#include <utility>

namespace hone {
namespace {

// More rows than this take more address registers than there are.
constexpr int64_t kMaxRows = 14;
constexpr int64_t kMaxVectors = 8;

constexpr int64_t kFetchedBytes = 64;  // By one prefetch.

int64_t pieces(int64_t extent, int64_t size) { return (extent + size - 1) / size; }

// For one step of the reduction. A multiply-add takes four cycles, and each load costs a little even when
// the load units have room.
double cycles_for(int64_t rows, int64_t vectors, double extra) {
  const double more = extra * static_cast<double>(vectors);
  const double loads = static_cast<double>(rows + vectors) + more;
  return std::max({(static_cast<double>(rows * vectors) + more) / 2, loads / 2, 4.5}) + loads / 16;
}

}  // namespace

std::vector<TileShape> tiles_for(const Expr& rows, const Expr& columns, int lanes, const Target& target) {
  std::vector<TileShape> tiles;
  const int64_t widest = std::clamp<int64_t>(pieces(columns->range.max, lanes), 1, kMaxVectors);
  for (int64_t vectors = 1; vectors <= widest; ++vectors) {
    const auto fits = [&](int64_t height) {
      return height * vectors + std::min(height, vectors) + 1 <= target.vector_registers;
    };
    int64_t tallest = std::clamp<int64_t>(rows->range.max, 1, kMaxRows);
    while (!fits(tallest)) --tallest;
    for (int64_t most = tallest / 2 + 1; most <= tallest; ++most) {
      const TileShape tile{RowTiling(rows, most).height(), vectors * lanes};
      if (tiles.empty() || tiles.back() != tile) tiles.push_back(tile);
    }
  }
  // A tile with one row loads as much as it multiplies, which is only worth it where there is just one.
  if (rows->range.max > 1 && tiles.back().rows == 1) {
    std::erase_if(tiles, [](const TileShape& tile) { return tile.rows == 1; });
  }
  return tiles;
}

TileShape likeliest_tile(const std::vector<TileShape>& tiles, int64_t rows, int64_t columns, int lanes,
                         double extra) {
  const int64_t vectors = pieces(columns, lanes);
  return std::ranges::min(tiles, {}, [&](const TileShape& tile) {
    const int64_t count = pieces(rows, tile.rows);
    const int64_t shorter = std::min(count * tile.rows - rows, count);
    const auto panel = [&](int64_t width) {
      return static_cast<double>(count - shorter) * cycles_for(tile.rows, width, extra) +
             static_cast<double>(shorter) * cycles_for(tile.rows - 1, width, extra);
    };
    const int64_t width = tile.columns / lanes;
    const int64_t whole = vectors / width;
    return static_cast<double>(whole) * panel(width) + (vectors % width == 0 ? 0 : panel(vectors % width));
  });
}

void keep_likeliest_width(std::vector<TileShape>& tiles, const Expr& rows, const Expr& columns, int lanes) {
  const int64_t width = likeliest_tile(tiles, rows->range.max, columns->range.max, lanes).columns;
  std::erase_if(tiles, [&](const TileShape& tile) { return tile.columns != width; });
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

Lookahead share_of_next(const Expr& chunk, const Expr& steps, int64_t step_bytes, int64_t sharers,
                        const Expr& place) {
  const int64_t share = pieces(step_bytes, sharers);
  const Expr first = offset(chunk, steps * (step_bytes + place * share), 1);
  return [=](const Expr& step, int64_t count) {
    std::vector<Expr> lines;
    for (int64_t line = 0; line < share * count; line += kFetchedBytes)
      lines.push_back(offset(first, step * share + line, 1));
    return lines;
  };
}

Lookahead share_of_rows(const Expr& first, const Expr& stride_bytes, int64_t rows, int64_t row_bytes,
                        int64_t steps, const Expr& place) {
  const int64_t in_row = pieces(row_bytes, kFetchedBytes);
  return [=](const Expr& step, int64_t count) {
    const Expr line = min(place * pieces(steps, count) + step / count, rows * in_row - 1);
    return std::vector{offset(first, line / in_row * stride_bytes + line % in_row * kFetchedBytes, 1)};
  };
}

RegisterTile::RegisterTile(loop::Builder& b, int64_t rows, int64_t vectors, Type type,
                           std::optional<Word> word)
    : b_(b), rows_(rows), vectors_(vectors), type_(type), word_(word), totals_(rows * vectors) {
  for (Expr& total : totals_) total = b_.declare(integer(0, type), "total");
}

void RegisterTile::add_products(const Expr& steps, int64_t unroll, const Factor& scalar_of_row,
                                const Factor& vector_of_column, const Lookahead& ahead) {
  b_.unrolled("k", steps, unroll, [&](const Expr& step, int64_t in_group) {
    if (ahead && in_group == 0) {
      for (const Expr& line : ahead(step, unroll)) b_.prefetch(line, 2);
    }
    add_product([&](int64_t row) { return scalar_of_row(row, step); },
                [&](int64_t vector) { return vector_of_column(vector, step); });
  });
}

// The shorter side stays in registers while the longer one passes through one more.
void RegisterTile::add_product(const Line& scalar_of_row, const Line& vector_of_column) {
  const Line splat = [&](int64_t row) { return broadcast(scalar_of_row(row), type_.lanes); };
  const bool keeps_columns = vectors_ <= rows_;
  std::vector<Expr> kept;
  for (int64_t i = 0; i < std::min(rows_, vectors_); ++i)
    kept.push_back(b_.let(keeps_columns ? vector_of_column(i) : splat(i)));
  for (int64_t j = 0; j < std::max(rows_, vectors_); ++j) {
    const Expr passing = b_.let(keeps_columns ? splat(j) : vector_of_column(j));
    for (int64_t i = 0; i < std::ssize(kept); ++i) {
      const Expr& total = keeps_columns ? at(j, i) : at(i, j);
      const auto [left, right] = keeps_columns ? std::pair(passing, kept[i]) : std::pair(kept[i], passing);
      b_.assign(total, word_ ? dot(*word_, total, left, right) : fma(passing, kept[i], total));
    }
  }
}

Expr RegisterTile::address_of(const Expr& address, const Expr& stride, size_t cell, DType dtype) const {
  const auto number = static_cast<int64_t>(cell);
  return offset(address, stride * (number / vectors_) + number % vectors_ * type_.lanes, size_of(dtype));
}

void RegisterTile::start_row(int64_t row, const Expr& value) {
  const Expr start = b_.let(value);
  for (int64_t vector = 0; vector < vectors_; ++vector) b_.assign(at(row, vector), start);
}

void RegisterTile::load(const Expr& address, const Expr& stride) {
  for (size_t cell = 0; cell < totals_.size(); ++cell) {
    b_.assign(totals_[cell], hone::load(type_, address_of(address, stride, cell, type_.dtype), false));
  }
}

void RegisterTile::add_to_wide(const Expr& address, const Expr& stride, const Expr& continues) {
  const Type wide{DType::float64, type_.lanes};
  const auto place_of = [&](size_t cell) { return address_of(address, stride, cell, wide.dtype); };
  b_.when(!continues, [&] {
    for (size_t cell = 0; cell < totals_.size(); ++cell) b_.store(place_of(cell), real(0, wide));
  });
  for (size_t cell = 0; cell < totals_.size(); ++cell) {
    const Expr sum = b_.let(hone::load(wide, place_of(cell), false) + cast(wide.dtype, totals_[cell]));
    b_.store(place_of(cell), sum);
    b_.assign(totals_[cell], cast(type_.dtype, sum));
  }
}

void RegisterTile::store(const Expr& address, const Expr& stride) {
  for (size_t cell = 0; cell < totals_.size(); ++cell) {
    if (word_ != Word::byte_matrices) {
      b_.store(address_of(address, stride, cell, type_.dtype), totals_[cell]);
      continue;
    }
    const auto lower = static_cast<int64_t>(cell % 2);
    const int64_t row = static_cast<int64_t>(cell) / vectors_ * 2 + lower;
    b_.store(offset(address, stride * row + static_cast<int64_t>(cell) % vectors_ / 2 * type_.lanes,
                    size_of(type_.dtype)),
             shuffle(totals_[cell - lower], totals_[cell - lower + 1],
                     {2 * lower, 2 * lower + 1, 2 * lower + 4, 2 * lower + 5}));
  }
}

}  // namespace hone
