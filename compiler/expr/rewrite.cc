#include "compiler/expr/rewrite.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "compiler/expr/extents.h"
#include "compiler/expr/polynomial.h"
#include "compiler/expr/ranges.h"
#include "support/error.h"

namespace hone {
namespace {

void visit_once(const Expr& expr, const std::function<void(const Expr&)>& visitor,
                std::unordered_set<Expr, ExprHash>& seen) {
  if (!seen.insert(expr).second) return;
  for (const Expr& arg : expr->args) visit_once(arg, visitor, seen);
  visitor(expr);
}

using Rebuilt = std::function<Expr(const Expr& original, const Expr& rebuilt)>;

Expr rewrite_once(const Expr& expr, const Rebuilt& rule, std::unordered_map<Expr, Expr, ExprHash>& done) {
  if (const auto found = done.find(expr); found != done.end()) return found->second;
  std::vector<Expr> args;
  args.reserve(expr->args.size());
  for (const Expr& arg : expr->args) args.push_back(rewrite_once(arg, rule, done));
  // A node that simplifies to one of its operands has been through the rule already.
  const Expr rebuilt = with_args(expr, args);
  const bool collapsed = std::ranges::find(args, rebuilt) != args.end();
  return done[expr] = collapsed ? rebuilt : rule(expr, rebuilt);
}

// Takes one of each of `divisors` out of `factors`, if they are all there.
bool cancel(std::vector<Expr>& factors, const std::vector<Expr>& divisors) {
  for (const Expr& divisor : divisors) {
    const auto found = std::ranges::find(factors, divisor);
    if (found == factors.end()) return false;
    factors.erase(found);
  }
  return true;
}

Expr multiply_all(int64_t coefficient, const std::vector<Expr>& factors) {
  Expr result = coefficient;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

struct Monomial {
  int64_t coefficient = 0;
  std::vector<Expr> factors;  // In order of their hashes.
};

// The monomial of the highest degree, with ties broken by the factors' hashes. In this order, a product's
// leading monomial is the product of its operands' leading monomials, as long division requires.
Monomial leading_monomial(const Polynomial& polynomial) {
  Monomial leading{polynomial.constant(), {}};
  const auto hash_of = [](const Expr& factor) { return factor->hash; };
  for (const auto& [term, coefficient] : polynomial.terms()) {
    std::vector<Expr> factors = factors_of(term);
    const bool leads =
        factors.size() != leading.factors.size()
            ? factors.size() > leading.factors.size()
            : std::ranges::lexicographical_compare(factors, leading.factors, {}, hash_of, hash_of);
    if (leads) leading = {coefficient, std::move(factors)};
  }
  return leading;
}

}  // namespace

void visit(const Expr& expr, const std::function<void(const Expr&)>& visitor) {
  std::unordered_set<Expr, ExprHash> seen;
  visit_once(expr, visitor, seen);
}

Expr with_args(const Expr& expr, std::vector<Expr> args) {
  if (args == expr->args) return expr;
  if (expr->op == Op::element) {
    return element_if(args[0], expr->integer, expr->type.dtype, {args.begin() + 2, args.end()}, args[1]);
  }
  ExprNode node = *expr.node();
  node.args = std::move(args);
  return make_expr(std::move(node));
}

Expr rewrite(const Expr& expr, const std::function<Expr(const Expr&)>& rule) {
  std::unordered_map<Expr, Expr, ExprHash> done;
  return rewrite_once(
      expr,
      [&](const Expr& original, const Expr& rebuilt) {
        return rebuilt->op == original->op ? rule(rebuilt) : rebuilt;
      },
      done);
}

Expr rewrite_fully(const Expr& expr, const std::function<Expr(const Expr&)>& rule) {
  std::unordered_map<Expr, Expr, ExprHash> done;
  return rewrite_once(
      expr, [&](const Expr& /*original*/, const Expr& rebuilt) { return rule(rebuilt); }, done);
}

Expr substitute(const Expr& expr, const std::vector<Expr>& from, const std::vector<Expr>& to) {
  ensure(from.size() == to.size(), "each variable has a replacement");
  std::unordered_map<Expr, Expr, ExprHash> done;
  for (size_t i = 0; i < from.size(); ++i) {
    if (from[i]->op != Op::constant) done[from[i]] = to[i];
  }
  return rewrite_once(expr, [](const Expr& /*original*/, const Expr& rebuilt) { return rebuilt; }, done);
}

Expr renumber_tensors(const Expr& expr, const std::function<int64_t(int64_t)>& number_of) {
  return rewrite(expr, [&](const Expr& it) {
    if (it->op != Op::element) return it;
    return element_if(it->args[0], number_of(it->integer), it->type.dtype,
                      {it->args.begin() + 2, it->args.end()}, it->args[1]);
  });
}

bool depends_on(const Expr& expr, const Expr& variable) {
  bool found = false;
  visit(expr, [&](const Expr& node) { found = found || node == variable; });
  return found;
}

std::optional<Expr> stride_along(const Expr& index, const Expr& variable) {
  Expr stride = 0;
  const Polynomial polynomial(index);
  for (const auto& [term, coefficient] : polynomial.terms()) {
    std::vector<Expr> factors = factors_of(term);
    const bool linear = cancel(factors, {variable});
    if (std::ranges::any_of(factors, [&](const Expr& factor) { return depends_on(factor, variable); })) {
      return std::nullopt;
    }
    if (linear) stride = stride + multiply_all(coefficient, factors);
  }
  return stride;
}

// Polynomial long division. It gives up if an intermediate product could wrap around.
std::optional<Expr> divide_exactly(const Expr& dividend, const Expr& divisor) {
  constexpr size_t kMostExtraTerms = 64;
  if (divisor.is(0)) return std::nullopt;
  if (dividend == divisor) return Expr(1);
  if (divisor.is(-1)) return -dividend;
  const Monomial below = leading_monomial(Polynomial(divisor));
  Polynomial rest(dividend);
  Polynomial quotient;
  for (size_t left = rest.terms().size() + kMostExtraTerms; left > 0; --left) {
    Monomial above = leading_monomial(rest);
    if (above.coefficient == 0) return quotient.expr();
    if (above.coefficient == INT64_MIN || above.coefficient % below.coefficient != 0 ||
        !cancel(above.factors, below.factors))
      break;
    const Expr part = multiply_all(above.coefficient / below.coefficient, above.factors);
    if (divisor->op == Op::sum && !is_bounded(multiply_ranges(part->range, divisor->range))) break;
    quotient.add(part, 1);
    rest.add(part * divisor, -1);
  }
  return std::nullopt;
}

int64_t least_extent(const Expr& extent) { return range_over_sizes(extent).min; }

int64_t evaluate_extent(const Expr& extent, std::span<const int64_t> dims) {
  if (const std::optional<int64_t> value = extent.as_integer()) return *value;
  const Expr bound = rewrite(extent, [&](const Expr& node) {
    if (node->op != Op::dimension) return node;
    ensure(node->integer < std::ssize(dims), "each dynamic dimension has a value");
    return Expr(dims[node->integer]);
  });
  ensure(bound.as_integer().has_value(), "an extent depends on dimensions alone");
  return bound->integer;
}

}  // namespace hone
