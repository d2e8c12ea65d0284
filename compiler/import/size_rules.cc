#include "compiler/import/size_rules.h"

#include <algorithm>
#include <bit>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

using Origin = SizeRule::Origin;

constexpr int64_t kLargestStep = 1024;
constexpr int kMostLessons = 256;  // Each inferred constraint costs another import.

Expr failing_part(const Expr& rule) {
  if (rule->op != Op::bit_and) return rule;
  return failing_part(holds_always(rule->args[0]) ? rule->args[1] : rule->args[0]);
}

// Only a rule with a division can hold periodically. For any other rule, a step would succeed merely by
// skipping the sizes at one end of the range.
bool is_periodic(const Expr& rule) {
  bool divides = false;
  visit(rule, [&](const Expr& node) { divides = divides || node->op == Op::floor_div; });
  return divides;
}

Range multiples_in(Range range, int64_t step) {
  return {(range.min + step - 1) / step * step, range.max / step * step};
}

Expr in_steps(const Expr& dim, Range range, int64_t step) {
  return dimension(dim->name, dim->integer, range) / step * step;
}

// Solves difference == 0 for `dim`, if the difference is linear in it.
std::optional<Expr> solve(const Expr& difference, const Expr& dim) {
  const std::optional<Expr> stride = stride_along(difference, dim);
  if (!stride || !stride->as_integer() || stride->is(0)) return {};
  return divide_exactly(*stride * dim - difference, *stride);
}

}  // namespace

const SizeRule& SizeRules::declare(const std::string& name, const SizeRule& rule) {
  // A found dimension's bound may change as constraints on other dimensions are inferred. Its rule is then
  // reset.
  const auto [declared, is_new] = declared_.try_emplace(name, rule.range);
  if (is_new || std::exchange(declared->second, rule.range) != rule.range) rules_[name] = rule;
  return rules_.at(name);
}

Expr SizeRules::add_dimension(const std::string& name, int64_t position) {
  const SizeRule& rule = rules_.at(name);
  return dims_[name] =
             dimension(name, position, rule.origin == Origin::result ? declared_.at(name) : rule.range);
}

Expr SizeRules::extent_of(const std::string& name) const {
  const SizeRule& rule = rules_.at(name);
  if (!rule.value.defined())
    return min(max(dims_.at(name), rule.range.min), rule.range.max) / rule.step * rule.step;
  const std::vector<Expr> others = dimensions_in(rule.value);
  std::vector<Expr> extents;
  for (const Expr& other : others) {
    if (!dims_.contains(other->name) && !rules_.at(other->name).value.defined()) return dims_.at(name);
    extents.push_back(extent_of(other->name));
  }
  return substitute(rule.value, others, extents);
}

bool SizeRules::is_found(const Expr& dim) const {
  const Origin origin = rules_.at(dim->name).origin;
  return origin != Origin::given && origin != Origin::unbound;
}

bool SizeRules::learn_relation(const Expr& rule, const Expr& dim, const std::string& cause) {
  SizeRule& own = rules_.at(dim->name);
  if (rule->op != Op::equal || rule->args[0]->type != Type{} || own.origin == Origin::counter) return false;
  std::vector<Expr> values;
  if (const std::optional<Expr> solution = solve(rule->args[0] - rule->args[1], dim))
    values.push_back(*solution);
  for (const Expr& other : dimensions_in(rule)) values.push_back(extent_of(other->name));
  const auto suits = [&](const Expr& value) {
    // A found dimension can be checked only against those that are set before it.
    const auto is_too_late = [&](const Expr& other) {
      return other == dim || (is_found(dim) && other->integer > dim->integer);
    };
    const Range range = range_over_sizes(value);
    const bool meets_range = range.min <= own.range.max && range.max >= own.range.min;
    return std::ranges::none_of(dimensions_in(value), is_too_late) && range.min >= 0 &&
           (meets_range || own.origin != Origin::given) && holds_always(substitute(rule, {dim}, {value}));
  };
  const auto value = std::ranges::find_if(values, suits);
  if (value == values.end()) return false;
  own.value = *value;
  own.step = 1;
  if (value->as_integer()) own.narrowed_by = cause;
  return true;
}

// Looks for the smallest step that makes the rule hold. Over a short range, a step such as 31 may work by
// chance, so a factor that is not a power of two must also work over a long range.
bool SizeRules::learn_step(const Expr& rule, const std::vector<Expr>& dims) {
  constexpr int64_t kStepsInLongRange = 64;
  for (int64_t factor = 2; factor <= kLargestStep; ++factor) {
    std::vector<Expr> stepped;
    for (const Expr& dim : dims) {
      const int64_t step = rules_.at(dim->name).step * factor;
      Range range = multiples_in(rules_.at(dim->name).range, step);
      if (range.min >= range.max) return false;
      if (!std::has_single_bit(static_cast<uint64_t>(factor)))
        range.max = std::max(range.max, range.min + kStepsInLongRange * step);
      stepped.push_back(in_steps(dim, range, step));
    }
    if (!holds_always(substitute(rule, dims, stepped))) continue;
    for (const Expr& dim : dims) {
      SizeRule& own = rules_.at(dim->name);
      own.step *= factor;
      own.range = multiples_in(own.range, own.step);
    }
    return true;
  }
  return false;
}

// Bisects for the longest subrange in which the rule holds. It must have at least two sizes, and keeps the
// range's maximum if possible, or else its minimum.
bool SizeRules::learn_range(const Expr& rule, const Expr& dim, const std::string& cause) {
  SizeRule& own = rules_.at(dim->name);
  for (const bool keeps_max : {true, false}) {
    const auto range_of = [&](int64_t steps) {
      return keeps_max ? Range{own.range.max - steps * own.step, own.range.max}
                       : Range{own.range.min, own.range.min + steps * own.step};
    };
    int64_t longest = 0;
    for (int64_t too_long = (own.range.max - own.range.min) / own.step; longest + 1 < too_long;) {
      const int64_t steps = longest == 0 ? 1 : (longest + too_long) / 2;
      (holds_always(substitute(rule, {dim}, {in_steps(dim, range_of(steps), 1)})) ? longest : too_long) =
          steps;
    }
    if (longest == 0) continue;
    own.range = range_of(longest);
    if (own.narrowed_by.empty()) own.narrowed_by = cause;
    return true;
  }
  return false;
}

bool SizeRules::learn(const Unsuited& error) {
  const Expr rule = failing_part(error.rule());
  std::vector<Expr> dims = dimensions_in(rule);
  if (dims.empty() || ++lessons_ > kMostLessons || holds_always(rule)) return false;
  const bool has_one = dims.size() == 1;
  // A rule that involves found dimensions constrains only those: it must not restrict the caller's sizes.
  const bool depends_on_data = std::ranges::any_of(dims, [&](const Expr& dim) { return is_found(dim); });
  std::erase_if(dims, [&](const Expr& dim) {
    return is_found(dim) != depends_on_data || rules_.at(dim->name).origin == Origin::counter;
  });
  std::ranges::sort(dims, {},
                    [&](const Expr& dim) { return std::pair(rules_.at(dim->name).origin, -dim->integer); });
  const auto for_some = [&](const auto& teach) { return std::ranges::any_of(dims, teach); };
  if (for_some([&](const Expr& dim) { return learn_relation(rule, dim, error.what()); })) return true;
  const auto narrows = [&](const Expr& dim) { return learn_range(rule, dim, error.what()); };
  if (depends_on_data && !has_one) return false;
  const auto steps = [&](const Expr& dim) { return learn_step(rule, {dim}); };
  if (rule->op == Op::equal && is_periodic(rule) && (for_some(steps) || (!has_one && learn_step(rule, dims))))
    return true;
  return for_some(narrows);
}

std::optional<SizeOfDims> SizeRules::narrow_locally(const Unsuited& error) const {
  SizeRules local = *this;
  const std::vector<Expr> dims = dimensions_in(error.rule());
  for (const Expr& dim : dims) {
    SizeRule& rule = local.rules_.at(dim->name);
    rule = {Origin::unbound, dim->range, rule.origin == Origin::result ? 1 : rule.step};
  }
  const std::map<std::string, SizeRule> unchanged = local.rules_;
  if (!local.learn(error)) return {};
  SizeOfDims narrowed;
  for (const Expr& dim : dims) {
    const SizeRule& now = local.rules_.at(dim->name);
    const SizeRule& before = unchanged.at(dim->name);
    if (now.range == before.range && now.step == before.step && !now.value.defined()) continue;
    narrowed.dims.push_back(dim);
    narrowed.values.push_back(local.extent_of(dim->name));
  }
  return narrowed;
}

}  // namespace hone
