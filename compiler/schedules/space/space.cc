// A decision is tabulated over the combinations of its parents that can occur. `reach` finds those by making
// the earlier decisions in every way, while forgetting each knob as soon as nothing reads it. With `tile`
// given `algorithm`, and `m_block` given `tile`, a knob given `m_block` takes these states:
//
//   {}  ->  {algorithm}: 6  ->  {tile}: 30  ->  {m_block}: 9
//
// The table is kept as a tree. Values of a parent that lead to equal subtrees share a branch, and a parent
// that makes no difference gets no node.
#include "compiler/schedules/space/space.h"

#include <cmath>
#include <limits>
#include <set>
#include <span>

namespace hone {
namespace {

using NameSet = std::set<std::string, std::less<>>;

std::optional<KnobValue> value_of(const Schedule& schedule, const std::string& knob) {
  const auto entry = schedule.values.find(knob);
  return entry == schedule.values.end() ? std::nullopt : std::optional(entry->second);
}

// Null where the knob is absent.
const KnobChoices* options_at(const Rule& rule, const Schedule& earlier) {
  if (rule.parent.empty()) return rule.options.values.empty() ? nullptr : &rule.options;
  const std::optional<KnobValue> value = value_of(earlier, rule.parent);
  for (const Rule::Branch& branch : rule.branches) {
    if (std::ranges::count(branch.when, value) > 0) return options_at(branch.rule, earlier);
  }
  return nullptr;
}

template <typename AnyRule, typename Visit>
void for_each_node(AnyRule& rule, const Visit& visit) {
  visit(rule);
  for (auto& branch : rule.branches) for_each_node(branch.rule, visit);
}

// The value nearest to `wanted` on a log scale, so 8 is about as far from 4 as 2 is. A word matches only
// itself.
std::optional<KnobValue> nearest(const std::vector<KnobValue>& values, const KnobValue& wanted) {
  if (std::ranges::count(values, wanted) > 0) return wanted;
  const std::vector<double> aim = numbers_in(wanted);
  std::optional<KnobValue> best;
  double least = std::numeric_limits<double>::infinity();
  for (const KnobValue& value : values) {
    if (aim.empty() || value.index() != wanted.index()) continue;
    const std::vector<double> own = numbers_in(value);
    double distance = 0;
    for (size_t k = 0; k < own.size(); ++k) distance += std::abs(std::log((own[k] + 1) / (aim[k] + 1)));
    if (distance < least) best = value;
    least = std::min(least, distance);
  }
  return best;
}

void add_new(std::vector<KnobValue>& values, const std::vector<KnobValue>& more) {
  for (const KnobValue& value : more) {
    if (std::ranges::count(values, value) == 0) values.push_back(value);
  }
}

Rule leaf_of(const KnobChoices& options) {
  Rule leaf;
  add_new(leaf.options.values, options.values);
  if (!options.values.empty())
    leaf.options.likeliest = nearest(options.values, options.likeliest).value_or(options.values[0]);
  return leaf;
}

// Each combination of the `kept` knobs that can occur. With `counts`, also how many schedules have it. Knobs
// outside `free` take only their defaults, unless it is empty.
std::map<Schedule, double> reach(std::span<const Decision> decisions, const NameSet& kept,
                                 bool counts = false, const NameSet& free = {}) {
  std::vector<NameSet> read_from(decisions.size() + 1, kept);
  for (size_t k = decisions.size(); k-- > 0;) {
    read_from[k] = read_from[k + 1];
    if (!counts && !read_from[k].contains(decisions[k].knob)) continue;
    for_each_node(decisions[k].rule, [&](const Rule& node) { read_from[k].insert(node.parent); });
  }
  std::map<Schedule, double> states{{Schedule(), 1}};
  for (size_t k = 0; k < decisions.size(); ++k) {
    const std::string& knob = decisions[k].knob;
    const bool is_read = read_from[k + 1].contains(knob);
    if (!counts && !is_read) continue;
    std::map<Schedule, double> next;
    for (const auto& [state, count] : states) {
      const KnobChoices* options = options_at(decisions[k].rule, state);
      Schedule left = state;
      std::erase_if(left.values, [&](const auto& entry) { return !read_from[k + 1].contains(entry.first); });
      if (options == nullptr || !is_read) {
        next[left] += count * static_cast<double>(options == nullptr ? 1 : options->values.size());
        continue;
      }
      for (const KnobValue& value : options->values) {
        if (!free.empty() && !free.contains(knob) && value != options->likeliest) continue;
        left.values[knob] = value;
        next[left] += count;
      }
    }
    states = std::move(next);
  }
  return states;
}

using Cases = std::vector<const Schedule*>;

Rule tree_of(std::span<const std::string> parents, const Cases& cases,
             const std::function<Rule(const Schedule&)>& subtree) {
  if (parents.empty()) return subtree(*cases[0]);
  std::map<std::optional<KnobValue>, Cases> by_value;
  for (const Schedule* earlier : cases) by_value[value_of(*earlier, parents[0])].push_back(earlier);
  Rule node{.parent = parents[0]};
  for (const auto& [value, own] : by_value) {
    Rule rule = tree_of(parents.subspan(1), own, subtree);
    const auto equal = std::ranges::find(node.branches, rule, &Rule::Branch::rule);
    (equal != node.branches.end() ? *equal : node.branches.emplace_back(Rule::Branch{{}, std::move(rule)}))
        .when.push_back(value);
  }
  return node.branches.size() == 1 ? std::move(node.branches[0].rule) : std::move(node);
}

Rule tree_of(std::span<const std::string> parents, const std::map<Schedule, double>& states,
             const std::function<Rule(const Schedule&)>& subtree) {
  Cases cases;
  for (const auto& state : states) cases.push_back(&state.first);
  return tree_of(parents, cases, subtree);
}

// A decision that a schedule makes, and the place of its value among the options.
struct Step {
  const std::string& knob;
  const std::vector<KnobValue>& values;
  int64_t place;
};

std::vector<Step> steps_of(const Space& space, const Schedule& schedule) {
  std::vector<Step> steps;
  space.choose([&](const Decision& decision, const KnobChoices& options) {
    const KnobValue& value = schedule.values.at(decision.knob);
    steps.push_back(
        {decision.knob, options.values, std::ranges::find(options.values, value) - options.values.begin()});
    return value;
  });
  return steps;
}

}  // namespace

bool Rule::operator==(const Rule&) const = default;

void Space::decide(std::string_view knob, bool is_specific, const Names& parents,
                   const std::function<KnobChoices(const Schedule&)>& options) {
  Rule rule = tree_of(parents, reach(decisions_, {parents.begin(), parents.end()}),
                      [&](const Schedule& earlier) { return leaf_of(options(earlier)); });
  if (rule != Rule()) decisions_.push_back({std::string(knob), is_specific, std::move(rule)});
}

void Space::splice(const std::string& prefix, const Names& parents,
                   const std::function<Space(const Schedule&)>& inner) {
  const std::map<Schedule, double> states = reach(decisions_, {parents.begin(), parents.end()});
  std::vector<Space> distinct;
  std::map<Schedule, int64_t> number_of;
  for (const auto& state : states) {
    Space own = inner(state.first);
    number_of[state.first] = std::ranges::find(distinct, own) - distinct.begin();
    if (number_of[state.first] == std::ssize(distinct)) distinct.push_back(std::move(own));
  }
  for (int64_t number = 0; number < std::ssize(distinct); ++number) {
    for (Decision& decision : distinct[number].decisions_) {
      for_each_node(decision.rule,
                    [&](Rule& node) { node.parent.insert(0, node.parent.empty() ? "" : prefix); });
      decisions_.push_back({prefix + decision.knob, decision.is_specific,
                            tree_of(parents, states, [&](const Schedule& earlier) {
                              return number_of.at(earlier) == number ? decision.rule : Rule();
                            })});
    }
  }
}

Space Space::only(const std::vector<std::string_view>& knobs) const {
  const NameSet free(knobs.begin(), knobs.end());
  Space narrow;
  for (size_t k = 0; k < decisions_.size(); ++k) {
    const Decision& decision = decisions_[k];
    if (!free.contains(decision.knob)) continue;
    NameSet kept = free;
    for_each_node(decision.rule, [&](const Rule& node) { kept.insert(node.parent); });
    const Rule rule = tree_of(Names(free.begin(), free.end()),
                              reach({decisions_.data(), k}, kept, false, free), [&](const Schedule& earlier) {
                                const KnobChoices* options = options_at(decision.rule, earlier);
                                return options == nullptr ? Rule() : Rule{*options};
                              });
    narrow.decisions_.push_back({decision.knob, decision.is_specific, rule});
  }
  return narrow;
}

KnobList Space::knobs() const {
  KnobList knobs;
  for (const Decision& decision : decisions_) {
    auto knob = std::ranges::find(knobs, decision.knob, &KnobList::value_type::first);
    if (knob == knobs.end()) knob = knobs.insert(knob, {decision.knob, {}});
    for_each_node(decision.rule, [&](const Rule& node) { add_new(knob->second, node.options.values); });
  }
  std::erase_if(knobs, [](const auto& knob) { return knob.second.empty(); });
  for (auto& [name, values] : knobs) {
    // Words keep their order. Tiles go by columns and then rows.
    if (std::holds_alternative<std::string>(values[0])) continue;
    std::ranges::sort(values, {}, [](const KnobValue& value) {
      const std::vector<double> numbers = numbers_in(value);
      return std::vector(numbers.rbegin(), numbers.rend());
    });
  }
  return knobs;
}

double Space::size() const { return reach(decisions_, {}, true).begin()->second; }

Schedule Space::choose(const std::function<KnobValue(const Decision&, const KnobChoices&)>& pick) const {
  Schedule schedule;
  for (const Decision& decision : decisions_) {
    if (const KnobChoices* options = options_at(decision.rule, schedule))
      schedule.values[decision.knob] = pick(decision, *options);
  }
  return schedule;
}

Schedule Space::adapt(const Schedule& wanted, const Mutation& mutate) const {
  return choose([&](const Decision& decision, const KnobChoices& options) {
    if (const std::optional<KnobValue> other = mutate ? mutate(options) : std::nullopt) return *other;
    const KnobValue aim = value_of(wanted, decision.knob).value_or(options.likeliest);
    return nearest(options.values, aim).value_or(options.likeliest);
  });
}

bool Space::is_transferable(const Schedule& schedule) const {
  return schedule == choose([&](const Decision& decision, const KnobChoices& options) {
           return decision.is_specific ? options.likeliest
                                       : value_of(schedule, decision.knob).value_or(options.likeliest);
         });
}

std::vector<Schedule> Space::neighbours(const Schedule& centre) const {
  std::multimap<int64_t, Schedule> by_distance;
  for (const Step& step : steps_of(*this, centre)) {
    for (int64_t to = 0; to < std::ssize(step.values); ++to) {
      if (to == step.place) continue;
      Schedule wanted = centre;
      wanted.values[step.knob] = step.values[to];
      by_distance.emplace(std::abs(to - step.place), adapt(wanted));
    }
  }
  std::vector<Schedule> schedules;
  for (auto& entry : by_distance) schedules.push_back(std::move(entry.second));
  return schedules;
}

std::vector<Schedule> Space::openings() const {
  std::vector<Schedule> schedules;
  const std::vector<Step> steps = steps_of(*this, defaults());
  if (steps.empty()) return schedules;
  for (const KnobValue& value : steps[0].values) schedules.push_back(adapt({{steps[0].knob, value}}));
  return schedules;
}

Schedule Space::first() const {
  return choose([](const Decision&, const KnobChoices& options) { return options.values[0]; });
}

std::optional<Schedule> Space::next(const Schedule& schedule) const {
  std::vector<Step> steps = steps_of(*this, schedule);
  while (!steps.empty() && ++steps.back().place == std::ssize(steps.back().values)) steps.pop_back();
  if (steps.empty()) return {};
  size_t made = 0;
  return choose([&](const Decision&, const KnobChoices& options) {
    return options.values[made < steps.size() ? steps[made++].place : 0];
  });
}

}  // namespace hone
