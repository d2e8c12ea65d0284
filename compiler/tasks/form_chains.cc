#include <algorithm>
#include <map>

#include "compiler/tasks/bands.h"
#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

// A smaller image stays in the second-level cache without a chain.
constexpr int64_t kLeastImageBytes = int64_t{512} << 10;

// A letter for the part that a task can play in a chain.
char role_of(const Task& task) {
  const Shape& shape = task.output.type.shape;
  if (task.output.type.dtype != DType::float32 || shape.size() < 2) return '-';
  if (task.kind == "matmul") return task.inputs[1].constant || task.inputs[0].constant ? '-' : 'M';
  if (const auto* softmax = std::get_if<op::Softmax>(&task.anchor))
    return softmax->axis + 1 == std::ssize(shape) ? 'S' : '-';
  if (task.kind == "elementwise") return 'E';
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  if (conv == nullptr || shape.size() != 4 || !static_extents({shape.begin() + 1, shape.end()}) ||
      !task.inputs[1].constant || !task.inputs[0].layout.strides[1].is(1)) {
    return '-';
  }
  const Shape& weights = task.inputs[1].type.shape;
  const int64_t pad = std::max(conv->window.pads_before[0], conv->window.pads_after[0]);
  if (task.kind == "depthwise")
    return pad < weights[2]->integer && task.inputs[0].type.shape[2].as_integer() ? 'D' : '-';
  const op::Window plain{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
  return conv->groups == 1 && conv->window == plain && weights[2].is(1) && weights[3].is(1) ? 'P' : '-';
}

struct Pattern {
  std::string_view roles;
  const char* kind;
};

// The first that fits wins.
constexpr auto kPatterns = std::to_array<Pattern>({{"MSM", "attention"},
                                                   {"MSEM", "attention"},
                                                   {"PDP", "depthwise"},
                                                   {"PD", "depthwise"},
                                                   {"DP", "depthwise"},
                                                   {"EP", "conv"}});

class Chainer {
 public:
  explicit Chainer(Program& program) : program_(program) {
    for (const Step& step : program.steps) roles_.push_back(role_of(program.tasks[step.task]));
    for (const Handover& handover : find_handovers(program)) {
      if (handover.input == 0) next_[handover.from] = handover.to;
    }
  }

  void run() {
    for (const Pattern& pattern : kPatterns) {
      for (size_t first = 0; first < roles_.size(); ++first) join(match(first, pattern.roles), pattern.kind);
    }
    std::erase_if(program_.steps, [](const Step& step) { return step.arguments.empty(); });
  }

 private:
  const Task& task_of(size_t step) const { return program_.tasks[program_.steps[step].task]; }

  std::vector<size_t> match(size_t first, std::string_view roles) const {
    std::vector<size_t> steps{first};
    while (roles_[steps.back()] == roles[steps.size() - 1]) {
      if (steps.size() == roles.size()) return steps;
      if (!next_.contains(steps.back())) break;
      steps.push_back(next_.at(steps.back()));
    }
    return {};
  }

  void join(const std::vector<size_t>& steps, const std::string& kind) {
    if (steps.empty()) return;
    std::vector<Task> links;
    Step joined{.task = std::ssize(program_.tasks)};
    int64_t most_bytes = 0;
    for (const size_t number : steps) {
      const Step& step = program_.steps[number];
      const int64_t fed = links.empty() ? -1 : 0;
      links.emplace_back(task_of(number)).fed_input = fed;
      joined.arguments.insert(joined.arguments.end(), step.arguments.begin() + fed + 1,
                              step.arguments.end() - 1);
      joined.nodes.insert(joined.nodes.end(), step.nodes.begin(), step.nodes.end());
      if (fed < 0) continue;
      const TensorType& passed = links.back().inputs[0].type;
      most_bytes =
          std::max(most_bytes, element_count({passed.shape.begin() + 1, passed.shape.end()})->range.max *
                                   size_of(passed.dtype));
    }
    if (kind != "attention" && most_bytes < kLeastImageBytes) return;
    Task chain = make_chain(kind, std::move(links));
    if (!can_run_in_bands(chain)) return;

    joined.arguments.push_back(program_.steps[steps.back()].arguments.back());
    program_.tasks.push_back(std::move(chain));
    for (const size_t number : steps) {
      roles_[number] = '-';
      program_.steps[number].arguments.clear();
    }
    program_.steps[steps.back()] = std::move(joined);
  }

  Program& program_;
  std::string roles_;
  std::map<size_t, size_t> next_;
};

}  // namespace

void form_chains(Program& program) { Chainer(program).run(); }

}  // namespace hone
