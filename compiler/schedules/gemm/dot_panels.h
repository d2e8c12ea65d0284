// Inside this folder: the columns of a dot kernel's result, a panel at a time.
#pragma once

#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

inline constexpr int64_t kWordBytes = 4;

inline Expr words_on(const Expr& address, const Expr& words) { return offset(address, words, kWordBytes); }

// Sets aside so many words of a part's scratch.
Expr add_local_words(int64_t& local_bytes, const Expr& words);

struct DotPanel {
  Expr number;
  int64_t width = 0;
  Expr columns;  // The last may have fewer than its width.
  Type type;     // Of a vector of totals.

  int64_t vectors() const { return ceil_div(columns->range.max, type.lanes)->integer; }
  Lanes lanes(int64_t vector, int64_t count = 1) const;

  // Runs the epilogue on one row of totals in memory. `result_at` gives the result's indices for a column.
  void finish(loop::Builder& b, Vectorizer& vectorizer, DType result, const Expr& totals,
              const std::function<Indices(const Expr& column)>& result_at) const;
};

// Over at most `count` panels from `first` on.
void for_each_panel(loop::Builder& b, const Expr& columns, int64_t width, Type type, const Expr& first,
                    int64_t count, const std::function<void(const DotPanel&)>& body);

}  // namespace hone
