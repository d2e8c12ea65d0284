#include "compiler/expr/extents.h"

#include <algorithm>
#include <random>

#include "compiler/expr/node.h"
#include "compiler/expr/ranges.h"
#include "compiler/expr/rewrite.h"
#include "compiler/expr/size_search.h"

namespace hone {
namespace {

// Memoises `kAsk`. The passes rebuild a node's definition many times, which would repeat the same searches.
template <typename Answer, Answer (*kAsk)(const Expr&)>
Answer remembered(const Expr& question) {
  constexpr size_t kMostAnswers = 1 << 14;
  thread_local std::unordered_map<Expr, Answer, ExprHash> answers;
  if (const auto found = answers.find(question); found != answers.end()) return found->second;
  if (answers.size() == kMostAnswers) answers.clear();
  return answers.emplace(question, kAsk(question)).first->second;
}

// Turns a condition into integer margins, such that it is false exactly where some margin is positive. For
// example, `a <= b` has the margin a - b.
void add_margins(const Expr& condition, std::vector<Expr>& margins) {
  constexpr size_t kMostMargins = 64;
  const std::vector<Expr>& args = condition->args;
  const bool of_indices =
      args.size() == 2 && is_index(args[0]->type) && is_bounded(args[0]->range) && is_bounded(args[1]->range);
  if (condition->op == Op::bit_and && margins.size() < kMostMargins) {
    for (const Expr& part : args) add_margins(part, margins);
  } else if (of_indices) {
    margins.push_back(args[0] - args[1] + (condition->op == Op::less ? 1 : 0));
    if (condition->op == Op::equal) margins.push_back(args[1] - args[0]);
  } else {
    margins.push_back(select(condition, 0, 1));
  }
}

std::vector<SizeSearch> searches_against(const Expr& condition) {
  std::vector<Expr> margins;
  add_margins(condition, margins);
  return {margins.begin(), margins.end()};
}

bool prove(const Expr& condition) {
  std::vector<SizeSearch> searches = searches_against(condition);
  return std::ranges::none_of(searches, &SizeSearch::is_positive_at_largest) &&
         std::ranges::all_of(
             searches, [](SizeSearch& search) { return !search.first_positive() && search.is_complete(); });
}

std::optional<SizeOfDims> refute(const Expr& condition) {
  for (SizeSearch& search : searches_against(condition)) {
    if (std::optional<SizeOfDims> size = search.first_positive()) return size;
  }
  return {};
}

Range measure(const Expr& extent) {
  SizeSearch down(-extent);
  SizeSearch up(extent);
  const int64_t depth = down.highest();
  const int64_t height = up.highest();
  return {down.is_complete() ? -depth : extent->range.min, up.is_complete() ? height : extent->range.max};
}

Expr settle_node(const Expr& node) {
  const std::vector<Expr>& args = node->args;
  if (node->type == Type{DType::boolean}) {
    return holds_always(node) ? boolean(true) : holds_always(!node) ? boolean(false) : node;
  }
  if (!is_index(node->type)) return node;
  if (node->op == Op::min || node->op == Op::max) {
    if (holds_always(args[0] <= args[1])) return args[node->op == Op::min ? 0 : 1];
    if (holds_always(args[1] <= args[0])) return args[node->op == Op::min ? 1 : 0];
  }
  if (node->op == Op::select) {
    if (holds_always(args[0] || equal(args[1], args[2]))) return args[1];
    if (holds_always(!args[0] || equal(args[1], args[2]))) return args[2];
  }
  return node;
}

// Whether the extent is one dimension, transformed only by a chain of operations with constants.
bool is_plain(const Expr& extent) {
  const bool has_one_operand = extent->op == Op::sum
                                   ? extent->args.size() == 1
                                   : extent->op == Op::floor_div && extent->args[1].as_integer();
  return extent->args.empty() || (has_one_operand && is_plain(extent->args[0]));
}

// Most extents of one dimension n are regular step functions, however they are written. The first two steps
// then determine the form a * ((n + b) / c) + d, which is used if it proves equal at every size.
Expr as_stairs(const Expr& extent) {
  const std::vector<Expr> dims = dimensions_in(extent);
  if (dims.size() != 1 || is_plain(extent) || !is_extent(extent)) return extent;
  const Expr& dim = dims[0];
  const auto at = [&](const Expr& size) { return substitute(extent, dims, {size}); };
  const auto rise_after = [&](const Expr& size) {
    const std::optional<SizeOfDims> found = find_failure(dim <= size || equal(extent, at(size)));
    return found && found->values.size() == 1 ? found->values[0] : Expr();
  };
  const Expr first = rise_after(dim->range.min);
  const Expr second = first.defined() ? rise_after(first) : Expr();
  if (!second.defined()) return extent;
  const Expr stairs = at(first) + (at(second) - at(first)) * ((dim - first) / (second - first));
  return same_extent(extent, stairs) ? stairs : extent;
}

// Evaluates the extent at a sample size: the minimum for sample 0, the maximum for 1, and otherwise
// pseudo-random. A dimension gets the same value in every extent, so samples can be compared.
Expr sampled(const Expr& extent, int64_t sample) {
  return rewrite(extent, [&](const Expr& node) -> Expr {
    if (node->op != Op::dimension) return node;
    const auto [least, most] = node->range;
    if (sample < 2) return sample == 0 ? least : most;
    return least + static_cast<int64_t>(std::mt19937_64(node->hash + sample)() % (most - least + 1));
  });
}

}  // namespace

std::vector<Expr> dimensions_in(const Expr& value) {
  std::vector<Expr> dims;
  visit(value, [&](const Expr& node) {
    if (node->op == Op::dimension) dims.push_back(node);
  });
  return dims;
}

bool is_extent(const Expr& value) { return SizeSearch(value).is_complete(); }

bool holds_always(const Expr& condition) {
  return condition.as_integer() ? condition.is(1) : remembered<bool, prove>(condition);
}

bool same_extent(const Expr& a, const Expr& b) { return a == b || holds_always(equal(a, b)); }

std::optional<SizeOfDims> find_failure(const Expr& condition) {
  if (condition.is(1)) return {};
  return remembered<std::optional<SizeOfDims>, refute>(condition);
}

Range range_over_sizes(const Expr& extent) {
  return extent->args.empty() || !is_bounded(extent->range) ? extent->range
                                                            : remembered<Range, measure>(extent);
}

Expr settle(const Expr& value) {
  Expr settled = rewrite_fully(value, settle_node);
  if (!is_index(settled->type) || settled->args.empty()) return settled;
  const Expr first = sampled(settled, 0);
  return first.as_integer() && same_extent(settled, first) ? first : remembered<Expr, as_stairs>(settled);
}

// Unequal extents nearly always differ at a few sample sizes, so only those that agree there need a search.
Expr ExtentTable::canonical(const Expr& extent) {
  constexpr int64_t kSamples = 16;
  if (extent.as_integer()) return extent;
  if (const auto found = known_.find(extent); found != known_.end()) return found->second;
  const Expr first = sampled(extent, 0);
  if (same_extent(extent, first)) return known_[extent] = first;
  uint64_t samples = 0;
  for (int64_t sample = 0; sample < kSamples; ++sample)
    samples = samples * 31 + sampled(extent, sample)->hash;
  std::vector<Expr>& alike = by_samples_[samples];
  const auto same =
      std::ranges::find_if(alike, [&](const Expr& other) { return same_extent(extent, other); });
  return known_[extent] = same != alike.end() ? *same : alike.emplace_back(extent);
}

}  // namespace hone
