// Inside this folder: which sizes a model takes, inferred from the rules that fail while it is imported.
//
// An operator whose extents do not suit it at every size throws Unsuited with its rule. `learn` looks for the
// least that makes the rule hold, and the import then starts again:
//
//   equal(total, past + new)     total follows from the others
//   equal(h / 2 * 2, h)          h has a step of 2
//   samples >= 400               the range of samples starts at 400
//
// The library checks at run time whatever was inferred, so an inference can cost a status, never a wrong
// result.
#pragma once

#include <map>
#include <string>

#include "compiler/expr/extents.h"
#include "compiler/graph/unsuited_sizes.h"

namespace hone {

struct SizeRule {
  // In the order in which they are made to follow from others.
  enum class Origin : uint8_t {
    read,     // Found in a tensor.
    unbound,  // Of an input, with no flag. Its range is a guess.
    given,
    result,  // Of what a branch or a loop gives. What is learned holds only after that has ended.
    counter  // Of a loop. Nothing is learned about it.
  };

  Origin origin = Origin::given;
  Range range;
  int64_t step = 1;
  Expr value;               // If defined, what it equals: a constant, or an extent of other dimensions.
  std::string narrowed_by;  // The first error that narrowed its range.
};

class SizeRules {
 public:
  // What has been learned stays, by the dimensions' names.
  void start_import() { dims_.clear(); }

  // The rule with what has been learned since it was declared with this range.
  const SizeRule& declare(const std::string& name, const SizeRule& rule);
  const SizeRule& at(const std::string& name) const { return rules_.at(name); }

  // The dimension of a declared name, in this import.
  Expr add_dimension(const std::string& name, int64_t position);
  // The extent that stands for it: what it equals, or itself in a form in which divisions by its step are
  // exact.
  Expr extent_of(const std::string& name) const;

  // False if nothing that it knows to try makes the rule hold.
  bool learn(const Unsuited& error);

  // For a rule that has to hold only where one part of the model runs: some of its dimensions, each with an
  // extent that equals it at the sizes that suit the rule, and is such a size at all others.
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
