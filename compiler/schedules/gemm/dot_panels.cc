#include "compiler/schedules/gemm/dot_panels.h"

#include <algorithm>
#include <bit>

namespace hone {

Expr add_local_words(int64_t& local_bytes, const Expr& words) {
  return offset(loop::local_parameter(), reserve(local_bytes, words * kWordBytes), 1);
}

Lanes DotPanel::lanes(int64_t vector, int64_t count) const {
  return {static_cast<int>(count * type.lanes), number * width + vector * type.lanes,
          columns - vector * type.lanes};
}

// Several vectors of totals are finished as one, so that narrowing them fills a register.
void DotPanel::finish(loop::Builder& b, Vectorizer& vectorizer, DType result, const Expr& totals,
                      const std::function<Indices(const Expr&)>& result_at) const {
  const int64_t most = kWordBytes / std::min(size_of(result), kWordBytes);
  const int64_t full = columns->range.min / type.lanes;
  std::vector<Piece> pieces;
  for (int64_t vector = 0; vector < vectors();) {
    const auto count = static_cast<int64_t>(
        std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(full - vector, 1, most))));
    const Lanes own = lanes(vector, count);
    const Piece piece{result_at(own.index()), own,
                      load({type.dtype, own.count}, words_on(totals, vector * type.lanes), false)};
    if (own.active.as_integer()) {
      pieces.push_back(piece);
    } else {
      b.when(own.active > 0, [&] { vectorizer.finish({piece}); });
    }
    vector += count;
  }
  vectorizer.finish(pieces);
}

void for_each_panel(loop::Builder& b, const Expr& columns, int64_t width, Type type, const Expr& first,
                    int64_t count, const std::function<void(const DotPanel&)>& body) {
  const Expr panels = ceil_div(columns, width);
  const Expr whole = columns / width;
  b.loop("panel", first, min(first + count, panels), [&](const Expr& number) {
    b.when(
        number < whole, [&] { body({number, width, width, type}); },
        [&] {
          if (whole != panels) body({number, width, columns - whole * width, type});
        });
  });
}

}  // namespace hone
