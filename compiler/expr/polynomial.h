// Inside this folder: the canonical form of scalar int64 arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// A constant plus multiples of terms. A term is a product, or any node that is not a sum or a constant.
// Coefficients wrap around, as int64 values do.
class Polynomial {
 public:
  struct Term {
    Expr value;
    int64_t coefficient = 0;
  };

  Polynomial() = default;
  explicit Polynomial(const Expr& expr) { add(expr, 1); }

  void add(const Expr& expr, int64_t times);

  int64_t constant() const { return constant_; }
  const std::vector<Term>& terms() const { return terms_; }

  Range range() const;
  Expr expr() const;

 private:
  void add_term(const Expr& value, int64_t coefficient);
  Range range_within(int& rewrites_left) const;
  Range range_term_by_term() const;
  Range range_without_rounding(Range known) const;

  int64_t constant_ = 0;
  std::vector<Term> terms_;  // In order of their hashes.
};

// The operands of a product, or else just the term itself.
std::vector<Expr> factors_of(const Expr& term);

Expr multiply_indices(const Expr& a, const Expr& b);
Expr divide_indices(const Expr& dividend, const Expr& divisor);

// The range of a - b, in which common terms cancel. Unbounded unless both are bounded.
Range range_of_difference(const Expr& a, const Expr& b);

}  // namespace hone
