// A space is a sequence of decisions. Each gives a knob's values and its default, which may depend on earlier
// knobs. A knob that is given no values does not matter, and is absent from the schedule.
//
//   Space space;
//   space.add(kVectorWidth, {{8, 16}, 16});
//   space.add(kUnroll, given(kVectorWidth), [&](int64_t lanes) {
//     return Choices<int64_t>{at_most({1, 2, 4}, length / lanes), 4};
//   });
//
// The function is called at once, for each combination that the earlier decisions can reach. So a space is
// plain data, and can be sent to another process. No two of its schedules may give the same code.
#pragma once

#include <functional>
#include <tuple>

#include "compiler/schedules/space/schedule.h"

namespace hone {

template <typename T>
struct Choices {
  std::vector<T> values;  // Ordered so that neighbours are similar. A space drops repeats.
  T likeliest{};          // The default is the value nearest to this, or else the first.

  bool operator==(const Choices&) const = default;
};

using KnobChoices = Choices<KnobValue>;

template <typename... Parents>
std::tuple<Knob<Parents>...> given(const Knob<Parents>&... parents) {
  return {parents...};
}

// A knob's options, as a tree that branches on earlier knobs.
struct Rule {
  struct Branch;
  KnobChoices options;  // Of a leaf.
  std::string parent;   // Empty in a leaf.
  std::vector<Branch> branches;

  bool operator==(const Rule&) const;
};

struct Rule::Branch {
  std::vector<std::optional<KnobValue>> when;  // The parent's values, or its absence.
  Rule rule;

  bool operator==(const Branch&) const = default;
};

struct Decision {
  std::string knob;
  bool is_specific = false;  // A copy of Knob::is_specific.
  Rule rule;

  bool operator==(const Decision&) const = default;
};

// Each knob with all the values that it has anywhere in a space.
using KnobList = std::vector<std::pair<std::string, std::vector<KnobValue>>>;

class Space {
 public:
  Space() = default;
  // Nested spaces may decide one knob several times, but only once for any schedule.
  explicit Space(std::vector<Decision> decisions) : decisions_(std::move(decisions)) {}
  bool operator==(const Space&) const = default;

  // The knobs that matter most go first. `choices` gets each parent's value, or its `if_absent`.
  template <typename T, typename... Parents, typename Function>
  void add(const Knob<T>& knob, const std::tuple<Knob<Parents>...>& parents, const Function& choices) {
    decide(knob.name, knob.is_specific, names_of(parents), [&](const Schedule& earlier) {
      const Choices<T> own = call(choices, parents, earlier);
      KnobChoices options{{}, knob.encode(own.likeliest)};
      for (const T& value : own.values) options.values.push_back(knob.encode(value));
      return options;
    });
  }
  template <typename T>
  void add(const Knob<T>& knob, const Choices<std::type_identity_t<T>>& choices) {
    add(knob, given(), [&] { return choices; });
  }

  // Adds all the knobs of the space that `inner` returns for the parents' values, with a prefix such as "2.".
  template <typename... Parents, typename Function>
  void nest(const std::string& prefix, const std::tuple<Knob<Parents>...>& parents, const Function& inner) {
    splice(prefix, names_of(parents), [&](const Schedule& earlier) { return call(inner, parents, earlier); });
  }

  // The same space with only these knobs. The others stay at their defaults, which `adapt` fills in again.
  Space only(const std::vector<std::string_view>& knobs) const;

  const std::vector<Decision>& decisions() const { return decisions_; }
  KnobList knobs() const;
  double size() const;

  // Makes the decisions in order. `pick` must return one of the options.
  Schedule choose(const std::function<KnobValue(const Decision&, const KnobChoices&)>& pick) const;
  Schedule defaults() const { return adapt({}); }
  // The schedule that is most like `wanted`, which may be from another space. A knob takes its default if
  // `wanted` lacks it, or has a word or a type that is not on offer. `mutate` may overrule each decision.
  using Mutation = std::function<std::optional<KnobValue>(const KnobChoices&)>;
  Schedule adapt(const Schedule& wanted, const Mutation& mutate = {}) const;
  bool contains(const Schedule& schedule) const { return adapt(schedule) == schedule; }
  // Whether each specific knob has its default, so that the schedule is a fair guess without a trial.
  bool is_transferable(const Schedule& schedule) const;

  // The schedules that differ from `centre` in one knob. Knobs that depend on it take their nearest valid
  // values. The smallest steps come first.
  std::vector<Schedule> neighbours(const Schedule& centre) const;
  // Each value of the first knob, with the defaults that follow from it.
  std::vector<Schedule> openings() const;

  // These two enumerate all the schedules.
  Schedule first() const;
  std::optional<Schedule> next(const Schedule& schedule) const;

 private:
  using Names = std::vector<std::string>;

  template <typename Parents>
  static Names names_of(const Parents& parents) {
    return std::apply([](const auto&... knobs) { return Names{std::string(knobs.name)...}; }, parents);
  }
  template <typename Function, typename Parents>
  static auto call(const Function& function, const Parents& parents, const Schedule& earlier) {
    return std::apply([&](const auto&... knobs) { return function(earlier[knobs]...); }, parents);
  }

  void decide(std::string_view knob, bool is_specific, const Names& parents,
              const std::function<KnobChoices(const Schedule&)>& options);
  void splice(const std::string& prefix, const Names& parents,
              const std::function<Space(const Schedule&)>& inner);

  std::vector<Decision> decisions_;
};

// What users see: one JSON object with each knob's values, in the space's order.
std::string to_json(const KnobList& knobs);

// The whole space, for another process.
std::string serialize(const Space& space);
Space parse_space(const std::string& text);

}  // namespace hone
