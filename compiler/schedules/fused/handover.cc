// The handover family: a matmul, and the kernel that writes one of its operands. The knob `layout` says
// whether that operand's last two axes lie as the graph has them, or swapped. So the pair is measured as NN,
// NT or TN.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/fused/chain.h"

namespace hone {
namespace {

constexpr const char* kKept = "kept";
constexpr const char* kSwapped = "swapped";

bool takes(const Task& task) { return task.kind == Kind::matmul && !task.links.empty(); }

Task with_swapped_layout(Task pair) {
  Operand& written = pair.links[0].output;
  const int64_t last = std::ssize(written.type.shape) - 1;
  AxisOrder order = memory_order(written.layout);
  std::iter_swap(std::ranges::find(order, last - 1), std::ranges::find(order, last));
  written.layout = dense_layout(written.type.shape, order);
  pair.links[1].inputs[pair.links[1].fed_input].layout = written.layout;
  return pair;
}

Space space(const Task& pair, const Machine& machine) {
  Space knobs{{"layout", {kKept, kSwapped}}};
  for (const size_t link : {1, 0}) {
    for (const Knob& knob : space_of(pair.links[link], machine))
      knobs.push_back({prefix_of_link(link) + knob.name, knob.values});
  }
  return knobs;
}

Schedule guess(const Task& pair, const Machine& machine) {
  Schedule wanted;
  for (size_t link = 0; link < pair.links.size(); ++link) {
    for (const auto& [name, value] : default_schedule(link_of(pair, link), machine))
      wanted[prefix_of_link(link) + name] = value;
  }
  return nearest_schedule(space(pair, machine), wanted);
}

Kernel lower_pair(const Task& pair, const Machine& machine, const Schedule& schedule) {
  const LinkLowering lower_link = [&](size_t link, const Task& task) {
    // In the other layout a link's space may differ.
    const Schedule own = adapt(space_of(task, machine), schedule_of_link(link, task, machine, schedule),
                               default_schedule(task, machine));
    return family_of(task).lower(task, machine, own);
  };
  return lower_apart(word_of(schedule, "layout") == kSwapped ? with_swapped_layout(pair) : pair, lower_link);
}

}  // namespace

Family handover_family() { return {takes, space, guess, lower_pair}; }

}  // namespace hone
