// Each step gets a letter from roles.h, and a pattern is a word of them, along steps that each hand their
// result to the next one's first input. So a matmul, a softmax and a matmul are "MSM", which is attention.
//
// A match becomes a chain if it can run in bands and that pays. Then each matmul of two results that is left
// joins the kernel that writes one of them, for the handover family to choose that operand's layout.
#include <algorithm>
#include <map>

#include "compiler/tasks/bands.h"
#include "compiler/tasks/roles.h"
#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

// A smaller image stays in the second-level cache without a chain.
constexpr int64_t kLeastImageBytes = int64_t{512} << 10;

struct Pattern {
  std::string_view roles;
  Kind kind;
};

// The first that fits wins.
constexpr auto kPatterns = std::to_array<Pattern>({{"MSM", Kind::attention},
                                                   {"MSEM", Kind::attention},
                                                   {"PDP", Kind::depthwise},
                                                   {"CDP", Kind::depthwise},
                                                   {"CD", Kind::depthwise},
                                                   {"CX", Kind::conv},
                                                   {"PX", Kind::conv},
                                                   {"PD", Kind::depthwise},
                                                   {"DP", Kind::depthwise},
                                                   {"EP", Kind::conv},
                                                   {"WN", Kind::layer_norm},
                                                   {"NW", Kind::layer_norm}});

bool passes_much(const Task& chain) {
  return std::ranges::any_of(std::span(chain.links).subspan(1), [](const Task& link) {
    const TensorType& passed = link.inputs[0].type;
    const Shape image(passed.shape.begin() + (passed.shape.size() > 2 ? 1 : 0), passed.shape.end());
    return element_count(image)->range.max * size_of(passed.dtype) >= kLeastImageBytes;
  });
}

class Chainer {
 public:
  explicit Chainer(Program& program) : program_(program), handovers_(find_handovers(program)) {
    for (const Step& step : program.steps) roles_.push_back(role_of(program.tasks[step.task]));
    for (const Handover& handover : handovers_) {
      if (handover.input == 0) next_[handover.from] = handover.to;
    }
  }

  void run() {
    join_patterns();
    join_matmuls_with_writers();
    std::erase_if(program_.steps, [](const Step& step) { return step.arguments.empty(); });
  }

 private:
  void join_patterns() {
    for (const Pattern& pattern : kPatterns) {
      for (size_t first = 0; first < roles_.size(); ++first) {
        const std::vector<size_t> steps = match(first, pattern.roles);
        if (steps.empty()) continue;
        Task chain = chain_of(steps, pattern.kind, 0);
        if ((chain.kind == Kind::attention || passes_much(chain)) && can_run_in_bands(chain))
          join(steps, std::move(chain));
      }
    }
  }

  void join_matmuls_with_writers() {
    // The right operand goes first, since it is the one that a matmul packs.
    for (const size_t input : {1, 0}) {
      for (const auto [from, to, own] : handovers_) {
        if (own == input && roles_[to] == 'M' &&
            std::string_view("MWSNE").find(roles_[from]) != std::string_view::npos)
          join({from, to}, chain_of({from, to}, Kind::matmul, static_cast<int64_t>(input)));
      }
    }
  }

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

  Task chain_of(const std::vector<size_t>& steps, Kind kind, int64_t fed_input) const {
    std::vector<Task> links;
    for (const size_t step : steps)
      links.emplace_back(task_of(step)).fed_input = step == steps[0] ? -1 : fed_input;
    return make_chain(kind, std::move(links));
  }

  // The chain takes its last step's place. The others are only emptied, so that steps keep their numbers.
  void join(const std::vector<size_t>& steps, Task chain) {
    Step joined{.task = std::ssize(program_.tasks)};
    for (size_t link = 0; link < steps.size(); ++link) {
      const Step& step = program_.steps[steps[link]];
      for (int64_t input = 0; input + 1 < std::ssize(step.arguments); ++input) {
        if (input != chain.links[link].fed_input) joined.arguments.push_back(step.arguments[input]);
      }
      joined.nodes.insert(joined.nodes.end(), step.nodes.begin(), step.nodes.end());
      joined.faults.insert(joined.faults.end(), step.faults.begin(), step.faults.end());
    }
    joined.arguments.push_back(program_.steps[steps.back()].arguments.back());
    program_.tasks.push_back(std::move(chain));
    for (const size_t number : steps) {
      roles_[number] = '-';
      program_.steps[number].arguments.clear();
    }
    program_.steps[steps.back()] = std::move(joined);
  }

  Program& program_;
  std::vector<Handover> handovers_;
  std::string roles_;              // One for each step.
  std::map<size_t, size_t> next_;  // The step that takes a step's result as its first input.
};

}  // namespace

void form_chains(Program& program) { Chainer(program).run(); }

}  // namespace hone
