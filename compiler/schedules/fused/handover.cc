// The handover family: a matmul, and the kernel that writes one of its operands. The knob `layout` says
// whether that operand's last two axes lie as the graph has them, or swapped. So the pair is measured as NN,
// NT or TN.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/fused/chain.h"

namespace hone {
namespace {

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

Task with_layout(const Task& pair, HandedLayout layout) {
  return layout == HandedLayout::swapped ? with_swapped_layout(pair) : pair;
}

Space space(const Task& pair, const Machine& machine) {
  Space space;
  space.add(kHandedLayout, {{HandedLayout::kept, HandedLayout::swapped}, HandedLayout::kept});
  for (const size_t link : {1, 0}) {
    space.nest(prefix_of_link(link), given(kHandedLayout), [&](HandedLayout layout) {
      const Task task = link_of(with_layout(pair, layout), link);
      return family_of(task).space(task, machine);
    });
  }
  return space;
}

Kernel lower_pair(const Task& pair, const Machine& machine, const Schedule& schedule) {
  return lower_apart(with_layout(pair, schedule[kHandedLayout]), [&](size_t link, const Task& task) {
    return family_of(task).lower(task, machine, schedule.under(prefix_of_link(link)));
  });
}

}  // namespace

Family handover_family() { return {takes, space, lower_pair}; }

}  // namespace hone
