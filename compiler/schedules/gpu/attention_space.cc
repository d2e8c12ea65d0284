// The knobs of attention on a GPU, and their defaults.
#include <array>

#include "compiler/graph/attention.h"
#include "compiler/schedules/gpu/attention.h"
#include "compiler/schedules/gpu/families.h"

namespace hone::gpu {
namespace {

bool takes(const Task& task) {
  if (!std::holds_alternative<op::Attention>(task.anchor)) return false;
  return element_count(task.output.type.shape)->range.max > 0 &&
         std::ranges::all_of(std::array{kKeys, kValues}, [&](int64_t input) {
           const Shape& shape = task.inputs[input].type.shape;
           return shape[3]->integer > 0 && shape[3]->integer <= kLargestHeadOnGpu && shape[2]->range.min > 0;
         });
}

Space space(const Task& task, const Machine& machine) {
  constexpr int64_t kSmallHead = 64;
  const int64_t head =
      std::max(task.inputs[kKeys].type.shape[3]->integer, task.inputs[kValues].type.shape[3]->integer);
  const bool is_narrow = narrow_type_of(arithmetic_of(task.anchor)).has_value();
  // Every block reads all of its head's keys, so blocks are as large as leaves work for the whole GPU. With
  // large heads of float32, only two warps fit every GPU's shared memory.
  Choices<TileShape> warps{{{1, 1}}, {1, 1}};
  for (const int64_t count : {2, 4, 8}) {
    if (count * kQueriesOfAWarp >= 2 * rows_of_attention(task)->range.max) break;
    warps.values.push_back({count, 1});
    const bool fills = 2 * task.typical(blocks_of_attention(task, count)) >= machine.threads;
    if (count == 2 || (count == 4 && fills && (is_narrow || head <= kSmallHead)))
      warps.likeliest = {count, 1};
  }
  Counts keys{{32}, is_narrow && head <= kSmallHead ? 64 : 32};
  while (keys.values.back() < std::min<int64_t>(task.inputs[kKeys].type.shape[2]->range.max, 128))
    keys.values.push_back(2 * keys.values.back());
  Space space;
  space.add(kWarps, warps);
  space.add(kKBlock, keys);
  return space;
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  return lower_attention(task, machine.target, {schedule[kWarps].rows, schedule[kKBlock]});
}

}  // namespace

Family attention_family() { return {takes, space, lower_schedule}; }

}  // namespace hone::gpu
