#include "compiler/expr/size_search.h"

#include <algorithm>
#include <utility>

#include "compiler/expr/node.h"
#include "compiler/expr/ranges.h"
#include "compiler/expr/rewrite.h"

namespace hone {
namespace {

constexpr int64_t kMostInstructionsRun = int64_t{1} << 26;

bool is_comparison(Op op) { return op == Op::less || op == Op::less_equal || op == Op::equal; }

bool is_supported(const Expr& node) {
  const Op op = node->op;
  if (is_comparison(op)) return is_index(node->args[0]->type);
  if (node->type == Type{DType::boolean})
    return op == Op::constant || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor ||
           op == Op::select;
  return is_index(node->type) &&
         (op == Op::constant || op == Op::dimension || op == Op::sum || op == Op::product || op == Op::mul ||
          op == Op::floor_div || op == Op::min || op == Op::max || op == Op::select);
}

Range truth(bool surely, bool possibly) { return {surely ? 1 : 0, possibly ? 1 : 0}; }

bool is_point(Range range) { return range.min == range.max; }

}  // namespace

SizeSearch::SizeSearch(const Expr& value) {
  std::unordered_map<Expr, size_t, ExprHash> places;
  compile(value, places);
  bounds_.resize(code_.size());
  for (const Expr& dim : dims_) linear_.push_back(stride_along(value, dim).has_value());
}

size_t SizeSearch::compile(const Expr& node, std::unordered_map<Expr, size_t, ExprHash>& places) {
  if (const auto found = places.find(node); found != places.end()) return found->second;
  complete_ = complete_ && is_supported(node);
  if (!complete_) return 0;
  Instruction instruction{node->op, node->integer, {}, node->numbers};
  if (node->op == Op::dimension) {
    instruction.integer = std::ssize(dims_);
    dims_.push_back(node);
  }
  // In a difference the common terms cancel, which intervals alone would not see.
  for (const Expr& arg : is_comparison(node->op) ? std::vector{node->args[0] - node->args[1]} : node->args)
    instruction.operands.push_back(compile(arg, places));
  code_.push_back(std::move(instruction));
  return places[node] = code_.size() - 1;
}

Range SizeSearch::bound_of(const Instruction& instruction, const Box& box) const {
  const auto of = [&](size_t i) { return bounds_[instruction.operands[i]]; };
  Range total{instruction.integer, instruction.integer};
  switch (instruction.op) {
    case Op::dimension: return box[instruction.integer];
    case Op::sum:
      for (size_t i = 0; i < instruction.operands.size(); ++i)
        total = add_ranges(total, multiply_ranges(of(i), {instruction.numbers[i], instruction.numbers[i]}));
      return total;
    case Op::mul:
    case Op::product:
      total = of(0);
      for (size_t i = 1; i < instruction.operands.size(); ++i) total = multiply_ranges(total, of(i));
      return total;
    case Op::floor_div: return divide_ranges(of(0), of(1));
    case Op::bit_and:
    case Op::min: return {std::min(of(0).min, of(1).min), std::min(of(0).max, of(1).max)};
    case Op::bit_or:
    case Op::max: return {std::max(of(0).min, of(1).min), std::max(of(0).max, of(1).max)};
    case Op::bit_xor:
      return is_point(of(0)) && is_point(of(1)) ? truth(of(0) != of(1), of(0) != of(1)) : Range{0, 1};
    case Op::less: return truth(of(0).max < 0, of(0).min < 0);
    case Op::less_equal: return truth(of(0).max <= 0, of(0).min <= 0);
    case Op::equal: return truth(of(0) == Range{0, 0}, of(0).min <= 0 && of(0).max >= 0);
    case Op::select:
      if (is_point(of(0))) return of(of(0).min == 1 ? 1 : 2);
      return {std::min(of(1).min, of(2).min), std::max(of(1).max, of(2).max)};
    default: return total;
  }
}

Range SizeSearch::bound_over(const Box& box) {
  for (size_t i = 0; i < code_.size(); ++i) bounds_[i] = bound_of(code_[i], box);
  return bounds_.back();
}

SizeSearch::Box SizeSearch::largest() const {
  Box box;
  for (const Expr& dim : dims_) box.push_back({dim->range.max, dim->range.max});
  return box;
}

std::optional<SizeSearch::Box> SizeSearch::climb(int64_t& best, bool first) {
  std::vector<Box> waiting(1);
  for (const Expr& dim : dims_) waiting[0].push_back(dim->range);
  std::optional<Box> found;
  for (int64_t left = kMostInstructionsRun; complete_ && !waiting.empty(); left -= std::ssize(code_)) {
    Box& box = waiting.back();
    const Range bound = bound_over(box);
    if (bound.max <= best) {
      waiting.pop_back();
      continue;
    }
    if (is_point(bound)) {
      best = bound.max;
      found = box;
      if (first) break;
      continue;
    }
    // Split a linear dimension first, because only its two ends need trying.
    const auto widest = std::ranges::max_element(box, {}, [&](const Range& side) {
      return linear_[&side - box.data()] && !is_point(side) ? INT64_MAX : side.max - side.min;
    });
    // At a single size, the bound is wider than a point only if the arithmetic overflows.
    complete_ = left > 0 && widest != box.end() && !is_point(*widest);
    if (!complete_) break;
    const auto axis = static_cast<size_t>(widest - box.begin());
    const int64_t middle = widest->min + (widest->max - widest->min) / 2;
    Box lower = box;
    lower[axis].max = linear_[axis] ? widest->min : middle;
    widest->min = linear_[axis] ? widest->max : middle + 1;
    waiting.push_back(std::move(lower));
  }
  return found;
}

bool SizeSearch::is_positive_at_largest() { return complete_ && bound_over(largest()).min > 0; }

std::optional<SizeOfDims> SizeSearch::first_positive() {
  int64_t best = 0;
  const std::optional<Box> box = climb(best, true);
  if (!box) return {};
  SizeOfDims size{dims_, {}};
  for (const Range& side : *box) size.values.emplace_back(side.min);
  return size;
}

int64_t SizeSearch::highest() {
  int64_t best = complete_ ? bound_over(largest()).min : 0;
  climb(best, false);
  return best;
}

}  // namespace hone
