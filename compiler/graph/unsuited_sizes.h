// The error for a shape constraint that may hold for only some values of the dynamic dimensions.
#pragma once

#include <string>
#include <utility>

#include "compiler/expr/expr.h"
#include "support/error.h"

namespace hone {

// Bad input, because `rule` does not hold at every size. The importer infers from the rule which sizes the
// model takes (import/size_rules.h).
class Unsuited : public Error {
 public:
  Unsuited(const std::string& message, Expr rule)
      : Error(Fault::bad_input, message), rule_(std::move(rule)) {}

  const Expr& rule() const { return rule_; }
  Unsuited at(const std::string& place) const { return {within(place).what(), rule_}; }

 private:
  Expr rule_;
};

}  // namespace hone
