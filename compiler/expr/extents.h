// Proves facts about extents for every size that the dynamic dimensions can take. The canonical form and the
// ranges decide most of them at once, and the rest take a search over the dimensions' ranges.
//
// With n in 1..9, `n - n / 2` has the same value as `(n + 1) / 2` at each size, and is never less than 1.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// Dimensions and their values, in the form that `substitute` takes.
struct SizeOfDims {
  std::vector<Expr> dims;
  std::vector<Expr> values;
};

std::vector<Expr> dimensions_in(const Expr& value);

// Whether an int64 consists only of dimensions, constants and operations that this file can evaluate.
bool is_extent(const Expr& value);

// Also false if the proof would take too long.
bool holds_always(const Expr& condition);
bool same_extent(const Expr& a, const Expr& b);

// A size at which the condition does not hold, if one is found.
std::optional<SizeOfDims> find_failure(const Expr& condition);

// The minimum and maximum over all sizes, or looser bounds if the search would take too long.
Range range_over_sizes(const Expr& extent);

// Simplifies away each comparison, min, max and select that has the same outcome at every size. An extent
// that is a regular step function of one dimension becomes a single quotient: n - n / 2 is (n + 1) / 2.
Expr settle(const Expr& value);

// Gives extents that are equal at every size one form, so that `==` can compare them.
class ExtentTable {
 public:
  // A constant if the extent never varies. Otherwise the first extent seen that equals it at every size.
  Expr canonical(const Expr& extent);

 private:
  std::unordered_map<Expr, Expr, ExprHash> known_;
  std::unordered_map<uint64_t, std::vector<Expr>> by_samples_;
};

}  // namespace hone
