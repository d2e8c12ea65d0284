// Errors about rules that may hold at some of the dynamic sizes and not at others.
#pragma once

#include <string>

#include "compiler/expr/expr.h"
#include "support/error.h"

namespace hone {

// Bad input, because `rule` does not hold at every size. Where a narrower range or a step would make it hold,
// the message goes on to say so, and names a size that breaks it.
Error unsuited(const std::string& message, const Expr& rule);

}  // namespace hone
