#include "compiler/import/translate.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/import/random_values.h"
#include "support/text.h"

namespace hone {
namespace {

struct Outcome {
  Graph graph;
  Refusal refusal;
  InputBinder::Shortfall shortfall;

  bool is_whole() const {
    return refusal.describe().empty() && refusal.unbounded.empty() && shortfall.unbound.empty() &&
           shortfall.narrowed.empty();
  }
};

Outcome write_until_settled(const DeclaredPorts& declared, const ModelOptions& options,
                            const WriteModel& write);

void check_outputs(GraphWriter& writer, const std::vector<Value>& inputs, const DeclaredPorts& declared,
                   const ModelOptions& options, const WriteModel& write) {
  std::vector<Shape> shapes;
  shapes.reserve(inputs.size());
  for (const Value& input : inputs) shapes.push_back(input.shape());
  check_declared_shapes(writer.graph(), shapes, declared, [&](const std::vector<DeclaredInput>& fixed) {
    Outcome other = write_until_settled(
        {fixed, {}}, {.constants = options.constants, .max_extent = options.max_extent}, write);
    if (!other.is_whole()) throw bad_input("these sizes do not suit the model");
    return std::move(other.graph);
  });
}

Outcome write_until_settled(const DeclaredPorts& declared, const ModelOptions& options,
                            const WriteModel& write) {
  const InputBinder binder(declared.inputs, declared.output_names, options);
  for (SizeRules rules;; rules.start_import()) {
    try {
      GraphWriter writer(rules, options.max_extent);
      const std::vector<Value> inputs = binder.add_to(writer);
      write(writer, inputs);
      if (writer.refusal().describe().empty()) {
        if (binder.shortfall(rules).unbound.empty() && !options.context)
          check_outputs(writer, inputs, declared, options, write);
        binder.connect_state(writer);
        connect_generator(writer);
      }
      return {std::move(writer.graph()), writer.refusal(), binder.shortfall(rules)};
    } catch (const Restart&) {
      continue;
    }
  }
}

// Unbound dimensions get guessed ranges in one import, and guessed fixed sizes in another. Either guess can
// cause spurious problems, so keep only the places that fail in both.
void keep_real_problems(Refusal& guessed, const Refusal& fixed) {
  std::vector<Refusal::Problem> real;
  for (const Refusal::Problem& problem : fixed.problems) {
    if (std::ranges::count(guessed.problems, problem.place, &Refusal::Problem::place) > 0)
      real.push_back(problem);
  }
  guessed.problems = real;
  if (guessed.unbounded.empty()) guessed.unbounded = fixed.unbounded;
}

[[noreturn]] void refuse(Refusal refusal, InputBinder::Shortfall shortfall, const std::string& file) {
  constexpr int64_t kSuggestedBound = 1024;
  std::vector<std::string> parts = refusal.describe();
  if (shortfall.mended.context && !refusal.problems.empty()) {
    parts.emplace_back(
        "If a size is the cause, give a --context within the model's own positions, or limit a run's new "
        "positions with --dim NAME=1..512.");
  }
  const size_t causes = parts.size();
  for (const std::string& cause : shortfall.narrowed)
    parts.push_back(cause + "\n  Only some of the sizes in the --dim range suit it.");
  if (!shortfall.unbound.empty())
    parts.push_back("the model does not fix " + list_in_words(shortfall.unbound) + ".");
  if (!refusal.unbounded.empty()) {
    refusal.unbounded.erase(std::ranges::unique(refusal.unbounded).begin(), refusal.unbounded.end());
    parts.push_back("an extent depends on data and needs a bound, in " + list_in_words(refusal.unbounded, 3) +
                    ".");
    shortfall.mended.max_extent = kSuggestedBound;
  }
  const bool suggests_flags = parts.size() > causes;
  if (suggests_flags) {
    parts.push_back(fmt::format("{} these flags, with your own sizes:\n  hone tune {}{}",
                                causes > 0 ? "It also needs" : "Use", shell_word(file),
                                to_flags(shortfall.mended)));
  }
  const std::string message = fmt::format("{}", fmt::join(parts, "\n"));
  if (suggests_flags && refusal.missing.empty()) throw NeedsFlags(message, shortfall.mended);
  throw bad_input(message);
}

}  // namespace

Graph translate(const DeclaredPorts& declared, const ModelOptions& options, const WriteModel& write,
                const std::string& file) {
  Outcome outcome = write_until_settled(declared, options, write);
  if (outcome.is_whole()) {
    // Cutting out a body leaves dead nodes behind, including Input nodes that never get a value.
    const auto controls = [](const Node& node) { return is_control(node.op); };
    if (!outcome.graph.found_dims.empty() || std::ranges::any_of(outcome.graph.nodes, controls))
      remove_dead_nodes(outcome.graph);
    return std::move(outcome.graph);
  }
  if (!outcome.shortfall.unbound.empty() && !outcome.refusal.problems.empty())
    keep_real_problems(outcome.refusal, write_until_settled({declared.inputs, {}, declared.output_names},
                                                            outcome.shortfall.mended, write)
                                            .refusal);
  refuse(outcome.refusal, outcome.shortfall, file);
}

}  // namespace hone
