// Inside this folder: infers which sizes a model accepts, from the shape rules that fail during import.
//
// An operator whose shapes are not valid at every size throws Unsuited with the rule that it needs. `learn`
// looks for a constraint that makes the rule hold, trying a relation, then a step, then a narrower range. The
// import then starts again:
//
//   equal(total, past + new)     total follows from the others
//   equal(h / 2 * 2, h)          h has a step of 2
//   samples >= 400               the range of samples starts at 400
//
// The library checks every inferred constraint at run time, so a wrong inference can cause an error status,
// but never a wrong result.
#pragma once

#include <map>
#include <string>

#include "compiler/expr/extents.h"
#include "compiler/graph/unsuited_sizes.h"

namespace hone {

struct SizeRule {
  // Where a dimension comes from. When a rule has several dimensions, `learn` tries to constrain them in this
  // order.
  enum class Origin : uint8_t {
    read,     // Read from a tensor at run time.
    unbound,  // An input's dimension that no flag binds. Its range is a guess.
    given,
    result,  // An extent of an If's or a Loop's result. Its constraints hold only after that node.
    counter  // A loop's counter, a condition or a decoder's total positions. It is never constrained.
  };

  Origin origin = Origin::given;
  Range range;
  int64_t step = 1;
  Expr value;               // If defined, the constant or the extent of other dimensions that it equals.
  std::string narrowed_by;  // The first error that narrowed its range.
};

class SizeRules {
 public:
  // Forgets the last import's dimensions. Inferred constraints are kept, by dimension name.
  void start_import() { dims_.clear(); }

  // Declares a dimension, and returns its rule. If it was declared before with the same range, the rule keeps
  // what has been inferred since.
  const SizeRule& declare(const std::string& name, const SizeRule& rule);
  const SizeRule& at(const std::string& name) const { return rules_.at(name); }

  // Creates this import's dimension expression for a declared name.
  Expr add_dimension(const std::string& name, int64_t position);
  // The extent to use for a dimension: the value that it was inferred to equal, or else dim / step * step, in
  // which divisions by the step simplify exactly.
  Expr extent_of(const std::string& name) const;

  // Infers a constraint from the error's rule. Returns false if no relation, step or range makes the rule
  // hold.
  bool learn(const Unsuited& error);

  // For a rule that must hold only inside a branch or a loop body. Returns replacements for some of its
  // dimensions, such as max(count, 1) for count. Each equals its dimension where the rule holds, and is a
  // valid size everywhere else. It changes no rule of the whole model.
  std::optional<SizeOfDims> narrow_locally(const Unsuited& error) const;

 private:
  bool is_found(const Expr& dim) const;
  bool learn_relation(const Expr& rule, const Expr& dim, const std::string& cause);
  bool learn_step(const Expr& rule, const std::vector<Expr>& dims);
  bool learn_range(const Expr& rule, const Expr& dim, const std::string& cause);

  std::map<std::string, SizeRule> rules_;
  std::map<std::string, Range> declared_;
  std::map<std::string, Expr> dims_;
  int lessons_ = 0;
};

}  // namespace hone
