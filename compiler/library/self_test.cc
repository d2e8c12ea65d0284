#include "compiler/library/self_test.h"

#include "compiler/library/trial_objects.h"

namespace hone {

SelfTest make_self_test(const Target& target) {
  constexpr int64_t kExtent = 32;
  const TensorType square{DType::float32, {kExtent, kExtent}};
  Graph graph;
  const NodeId left = graph.add_input("left", square);
  const NodeId right = graph.add_input("right", square);
  graph.outputs.push_back({"product", graph.add(op::MatMul{}, {left, right})});

  const Program program = partition(graph, target);
  const Task& task = program.tasks.at(0);
  const Machine machine{target};
  const Kernel kernel = lower(task, machine, default_schedule(task, machine));
  const Kernel writes_nothing{{loop::Function{.grid = kernel.phases[0].grid}}};
  return {make_task_workload(program, task, target), make_candidate(kernel, target),
          make_candidate(writes_nothing, target)};
}

}  // namespace hone
