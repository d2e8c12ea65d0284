// The attention family's knobs and their defaults. `vector_axis` is m where a vector holds several queries.
#include <algorithm>
#include <array>

#include "compiler/schedules/attention/attention_kernel.h"
#include "compiler/schedules/choices.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/tiling.h"

namespace hone {
namespace {

// A register tile with more rows than this would run out of address registers.
constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 4;

// The kernels unroll their loops over a head's elements.
constexpr int64_t kLargestHead = 1024;

bool takes(const Task& task) {
  if (!std::holds_alternative<op::Attention>(task.anchor)) return false;
  return std::ranges::all_of(std::array{kKeys, kValues}, [&](int64_t input) {
    const int64_t size = task.inputs[input].type.shape[3]->integer;
    return size > 0 && size <= kLargestHead && task.inputs[input].type.shape[2]->range.min > 0;
  });
}

Choices<TileShape> tiles_for(const AttentionKernel& shapes, VectorAxis axis) {
  const bool across = axis == VectorAxis::m;
  const int64_t rows = across ? kMostRows : std::min(shapes.group, kMostRows);
  const int64_t widest =
      across ? vectors_in(shapes.task.typical(shapes.queries), shapes.lanes) : kMostVectors;
  Choices<TileShape> tiles;
  for (int64_t vectors = 1; vectors <= std::clamp<int64_t>(widest, 1, kMostVectors); ++vectors) {
    int64_t tallest = rows;
    while (!shapes.instruction.fits(tallest, vectors)) --tallest;
    for (int64_t most = across ? std::max<int64_t>(tallest - 2, 1) : tallest; most <= tallest; ++most)
      tiles.values.push_back(
          {across ? most : RowTiling(shapes.group, most).height(), vectors * shapes.lanes});
  }
  // The default is the narrowest of the largest tiles: a wide one multiplies more keys that are masked for
  // its first queries.
  tiles.likeliest = std::ranges::max(
      tiles.values, {}, [&](TileShape tile) { return std::pair(tile.rows * tile.columns, tile.rows); });
  return tiles;
}

Space space(const Task& task, const Machine& machine) {
  const AttentionKernel shapes(task, machine.target, {});
  const int64_t queries = task.typical(shapes.queries);
  Choices<VectorAxis> axes{{}, 2 * queries > shapes.lanes ? VectorAxis::m : VectorAxis::n};
  if (queries <= int64_t{4} * shapes.lanes) axes.values.push_back(VectorAxis::n);
  if (queries > 1) axes.values.push_back(VectorAxis::m);
  Space space;
  space.add(kVectorAxis, axes);
  space.add(kTile, given(kVectorAxis), [&](VectorAxis axis) { return tiles_for(shapes, axis); });
  space.add(kKBlock, {at_most({16, 32, 64, 128}, shapes.in_whole_vectors(shapes.keys->range.max)), 32});
  space.add(kUnroll, given(kVectorAxis), [&](VectorAxis axis) {
    return axis == VectorAxis::m ? Counts{at_most({2, 4}, shapes.key_size / 2), 4} : Counts();
  });
  space.add(kPrefetch, given(kVectorAxis), [&](VectorAxis axis) {
    const bool is_dense = std::ranges::any_of(std::span(task.inputs).first(2), [](const Operand& it) {
      return it.layout.strides[2] == it.type.shape[3];
    });
    return axis == VectorAxis::n && is_dense ? Choices<bool>{{false, true}, true} : Choices<bool>();
  });
  space.add(kSplit, given(kVectorAxis), [&](VectorAxis axis) {
    if (axis == VectorAxis::m || machine.threads == 1) return Choices<Split>();
    const int64_t items = task.typical(shapes.batches) * queries * shapes.heads / shapes.group;
    return Choices<Split>{{Split::blocks, Split::depth},
                          items % machine.threads == 0 ? Split::blocks : Split::depth};
  });
  return space;
}

Kernel lower_attention(const Task& task, const Machine& machine, const Schedule& schedule) {
  const AttentionSchedule typed{schedule[kTile], schedule[kKBlock], schedule[kUnroll],
                                schedule[kSplit] == Split::depth ? machine.threads : 1, schedule[kPrefetch]};
  return (schedule[kVectorAxis] == VectorAxis::m ? lower_across_queries : lower_along_heads)(
      task, machine.target, typed);
}

}  // namespace

Family attention_family() { return {takes, space, lower_attention}; }

}  // namespace hone
