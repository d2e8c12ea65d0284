// Inside this folder: the lists of values that families build their spaces from.
#pragma once

#include <set>

#include "compiler/expr/expr.h"
#include "compiler/schedules/space/knobs.h"
#include "compiler/schedules/space/space.h"

namespace hone {

using Counts = Choices<int64_t>;

// The values, with `most` in place of those above it, and 1 at least.
std::vector<int64_t> at_most(std::vector<int64_t> values, int64_t most);
int64_t nearest(const std::vector<int64_t>& values, int64_t wanted);

// One value for each result of `effect`: the likeliest where it is among them, or else the first.
template <typename T, typename Effect>
Choices<T> distinct(Choices<T> choices, const Effect& effect) {
  const bool has_likeliest = std::ranges::count(choices.values, choices.likeliest) > 0;
  std::set<std::invoke_result_t<Effect, T>> seen;
  if (has_likeliest) seen.insert(effect(choices.likeliest));
  std::erase_if(choices.values, [&](const T& value) {
    return value != choices.likeliest && !seen.insert(effect(value)).second;
  });
  return choices;
}

// Rising sizes below `extent`, and then 0 for all of it.
std::vector<int64_t> blocks_of(std::vector<int64_t> sizes, const Expr& extent);
// The largest of those blocks that is at most `limit`.
int64_t block_within(const std::vector<int64_t>& blocks, int64_t limit, const Expr& extent);

// So many lanes, and half as many, and so on for `count` widths, the narrowest first.
std::vector<int64_t> widths_of(int64_t lanes, int count);

// How many vectors cover the extent at its largest.
int64_t vectors_in(const Expr& extent, int64_t lanes);

// `vector_width`, and then `unroll` up to the vectors that cover the extent.
void add_vector_walk(Space& space, const Expr& extent, const Counts& widths, const Counts& unrolls);

}  // namespace hone
