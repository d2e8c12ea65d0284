#include "compiler/expr/extents.h"

#include <algorithm>
#include <random>

#include "compiler/expr/node.h"
#include "compiler/expr/ranges.h"
#include "compiler/expr/rewrite.h"
#include "compiler/expr/size_search.h"

namespace hone {
namespace {

// The passes define a node again and again, and each time would repeat its searches.
template <typename Answer, Answer (*kAsk)(const Expr&)>
Answer remembered(const Expr& question) {
  constexpr size_t kMostAnswers = 1 << 14;
  thread_local std::unordered_map<Expr, Answer, ExprHash> answers;
  if (const auto found = answers.find(question); found != answers.end()) return found->second;
  if (answers.size() == kMostAnswers) answers.clear();
  return answers.emplace(question, kAsk(question)).first->second;
}

// The condition fails just where one of the margins is positive.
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

// Each dimension at a size that depends only on it and on the number of the sample.
Expr sampled(const Expr& extent, int64_t sample) {
  return rewrite(extent, [&](const Expr& node) -> Expr {
    if (node->op != Op::dimension) return node;
    const auto [least, most] = node->range;
    if (sample < 2) return sample == 0 ? least : most;
    return least + static_cast<int64_t>(std::mt19937_64(node->hash + sample)() % (most - least + 1));
  });
}

}  // namespace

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
  Expr settled = rewrite(value, settle_node);
  if (!is_index(settled->type) || settled->args.empty()) return settled;
  const Expr first = sampled(settled, 0);
  return first.as_integer() && same_extent(settled, first) ? first : settled;
}

// Extents that differ nearly always do so at one of a few sizes, so only those that agree there are searched.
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
