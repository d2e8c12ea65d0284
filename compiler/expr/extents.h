// Questions about extents at every size that the dynamic dimensions can take. The normal form and the ranges
// answer most of them at once, and the rest are settled by evaluating over the dimensions' ranges.
//
// With n in 1..9, `n - n / 2` has the same value as `(n + 1) / 2` at each size, and is never less than 1.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// A value for each of some dimensions, as `substitute` takes them.
struct SizeOfDims {
  std::vector<Expr> dims;
  std::vector<Expr> values;
};

std::vector<Expr> dimensions_in(const Expr& value);

// Whether an int64 is made of dimensions and constants by arithmetic that the functions here can evaluate.
bool is_extent(const Expr& value);

// False also where that is too much work to show.
bool holds_always(const Expr& condition);
bool same_extent(const Expr& a, const Expr& b);

// A size at which the condition does not hold, if one is found.
std::optional<SizeOfDims> find_failure(const Expr& condition);

// The least and the highest value, or bounds on them where those are too much work to find.
Range range_over_sizes(const Expr& extent);

// The same value, less each comparison, min, max and select that goes one way at every size. An extent that
// rises with one dimension in even stairs becomes one quotient: n - n / 2 is (n + 1) / 2.
Expr settle(const Expr& value);

// Gives extents that are equal at every size one form, so that `==` can compare them.
class ExtentTable {
 public:
  // A constant, or the first extent of these values that the table was given.
  Expr canonical(const Expr& extent);

 private:
  std::unordered_map<Expr, Expr, ExprHash> known_;
  std::unordered_map<uint64_t, std::vector<Expr>> by_samples_;
};

}  // namespace hone
