// Builds a node without simplifying it. For this folder, and for deserialising an expression.
#pragma once

#include <string_view>

#include "compiler/expr/expr.h"

namespace hone {

// Fills in the hash, and nothing else.
Expr seal(ExprNode node);

std::string_view name_of(Op op);

inline bool is_index(Type type) { return type == Type{DType::int64, 1}; }

}  // namespace hone
