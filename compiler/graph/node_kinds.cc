#include "compiler/graph/node_kinds.h"

#include "compiler/expr/rewrite.h"

namespace hone {

bool is_product(const Node& node) {
  return node.as<op::Conv>() != nullptr || node.as<op::MatMul>() != nullptr;
}

bool is_view(const Node& node) {
  return node.as<op::Transpose>() != nullptr || node.as<op::Reshape>() != nullptr ||
         node.as<op::Slice>() != nullptr || node.as<op::Broadcast>() != nullptr;
}

bool has_jumps(const Node& node) {
  const auto* function = node.as<op::Elementwise>();
  if (function == nullptr || is_code(function->formula)) return false;
  bool jumps = !is_float(node.type.dtype) && function->name != "is_nan";
  visit(function->formula, [&](const Expr& it) {
    jumps = jumps || it->op == Op::floor || it->op == Op::ceil || it->op == Op::round;
  });
  return jumps || function->name == "sign";
}

}  // namespace hone
