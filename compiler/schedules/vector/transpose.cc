// Vector j is loaded as four elements from each of the rows j, j + 4, j + 8... Transposing each 4x4 block of
// the four vectors then needs no shuffle that crosses 128 bits, and only eight registers.
#include "compiler/schedules/vector/transpose.h"

#include <array>
#include <numeric>
#include <vector>

namespace hone {
namespace {

constexpr int kQuad = 4;
constexpr DType kElement = DType::float32;
constexpr int64_t kBytes = 4;

Expr concatenate(std::vector<Expr> parts) {
  while (parts.size() > 1) {
    std::vector<int64_t> all(static_cast<size_t>(parts[0]->type.lanes) * 2);
    std::iota(all.begin(), all.end(), 0);
    for (size_t i = 0; i < parts.size() / 2; ++i) parts[i] = shuffle(parts[2 * i], parts[2 * i + 1], all);
    parts.resize(parts.size() / 2);
  }
  return parts[0];
}

// The same shuffle of each quad of `a` (0..3) and `b` (4..7).
Expr shuffle_quads(const Expr& a, const Expr& b, const std::array<int, kQuad>& picks) {
  const int lanes = a->type.lanes;
  std::vector<int64_t> numbers;
  for (int quad = 0; quad < lanes; quad += kQuad) {
    for (const int pick : picks) numbers.push_back(quad + pick % kQuad + (pick < kQuad ? 0 : lanes));
  }
  return shuffle(a, b, std::move(numbers));
}

}  // namespace

void transpose_rows(loop::Builder& b, const Matrix& from, const Matrix& to, const Lanes& rows,
                    const Expr& columns) {
  for_each_vector(b, columns, {.lanes = kQuad}, [&](const std::vector<Lanes>& group) {
    const Lanes& quad = group[0];
    std::array<Expr, kQuad> loaded;
    for (int j = 0; j < kQuad; ++j) {
      std::vector<Expr> parts;
      for (int row = j; row < rows.count; row += kQuad) {
        const Expr position = (rows.first + min(row, rows.active - 1)) * from.stride + quad.first;
        parts.push_back(
            load({kElement, kQuad}, offset(from.address, position, kBytes), from.is_invariant, quad.mask()));
      }
      loaded[j] = b.let(concatenate(parts));
    }
    for (int column = 0; column < kQuad; ++column) {
      const int low = column / 2 * 2;
      const int half = column % 2 * 2;
      const std::array zip{low, low + 4, low + 1, low + 5};
      const Expr transposed =
          shuffle_quads(shuffle_quads(loaded[0], loaded[1], zip), shuffle_quads(loaded[2], loaded[3], zip),
                        {half, half + 1, half + 4, half + 5});
      b.when(column < quad.active, [&] {
        b.store(offset(to.address, (quad.first + column) * to.stride + rows.first, kBytes), transposed,
                rows.mask());
      });
    }
  });
}

}  // namespace hone
