// Inside this folder: the lists of values that families build their spaces from.
#pragma once

#include <set>

#include "compiler/expr/expr.h"
#include "compiler/schedules/space/knobs.h"
#include "compiler/schedules/space/space.h"

namespace hone {

using Counts = Choices<int64_t>;

// The values, each clamped to between 1 and `most`.
std::vector<int64_t> at_most(std::vector<int64_t> values, int64_t most);
int64_t nearest(const std::vector<int64_t>& values, int64_t wanted);

// Drops values that would give the same code. Of those with an equal `effect`, it keeps the likeliest, or
// else the first.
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

// The ascending `sizes` that are below `extent`, and then 0, which means the whole extent.
std::vector<int64_t> blocks_of(std::vector<int64_t> sizes, const Expr& extent);
// The largest of those blocks that is at most `limit`.
int64_t block_within(const std::vector<int64_t>& blocks, int64_t limit, const Expr& extent);

// `count` vector widths that double up to `lanes`: widths_of(16, 3) is 4, 8, 16.
std::vector<int64_t> widths_of(int64_t lanes, int count);

// How many vectors cover the extent at its largest.
int64_t vectors_in(const Expr& extent, int64_t lanes);

// `unroll`, or 0 if it leaves no loop. Where the vectors are independent, all such unrolls give the same
// code.
int64_t unroll_in_effect(int64_t unroll, const Expr& extent, int64_t lanes);

// Adds the knobs `vector_width` and `unroll`. The unroll is limited to the vectors that cover the extent.
void add_vector_walk(Space& space, const Expr& extent, const Counts& widths, const Counts& unrolls);

}  // namespace hone
