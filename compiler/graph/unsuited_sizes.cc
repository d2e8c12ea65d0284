#include "compiler/graph/unsuited_sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

constexpr int64_t kLargestStep = 1024;

// Whether a rule over one dimension holds at two neighbouring multiples of some step, from `first` on.
bool suits_a_range(const Expr& rule, const Expr& dim, int64_t first) {
  std::vector<int64_t> suited;
  for (int64_t size = first; size <= std::min(dim->range.max, first + 2 * kLargestStep); ++size) {
    if (!substitute(rule, {dim}, {size}).is(1)) continue;
    if (std::ranges::any_of(suited, [&](int64_t less) { return less % (size - less) == 0; })) return true;
    suited.push_back(size);
  }
  return false;
}

// Each dimension must be left a range. So narrowing is no help to n == 5, to n == m, or to an n that is odd.
bool narrowing_helps(const Expr& rule) {
  const std::optional<SizeOfDims> suited = find_failure(!rule);
  if (!suited || suited->dims.empty()) return false;
  for (size_t k = 0; k < suited->dims.size(); ++k) {
    std::vector<Expr> others = suited->values;
    others[k] = suited->dims[k];
    if (!suits_a_range(substitute(rule, suited->dims, others), suited->dims[k], suited->values[k]->integer))
      return false;
  }
  return true;
}

}  // namespace

Error unsuited(const std::string& message, const Expr& rule) {
  const std::optional<SizeOfDims> size = narrowing_helps(rule) ? find_failure(rule) : std::nullopt;
  if (!size) return bad_input(message);
  std::vector<std::string> values;
  for (size_t k = 0; k < size->dims.size(); ++k)
    values.push_back(size->dims[k]->name + "=" + to_string(size->values[k]));
  std::ranges::sort(values);
  return bad_input(fmt::format(
      "{}\n  Other sizes suit it, but not {}: narrow the --dim range or give it a step, as in 32..512/32.",
      message, fmt::join(values, ", ")));
}

}  // namespace hone
