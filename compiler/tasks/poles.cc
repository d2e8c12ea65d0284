#include "compiler/tasks/poles.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"

namespace hone {

bool has_pole_after_sum(const Task& task) {
  if (!task.fused_stages.empty()) return std::ranges::any_of(task.fused_stages, has_pole_after_sum);
  const Definition& definition = task.definition;
  bool found = false;
  visit(definition.result().body, [&](const Expr& node) {
    found = found || node->op == Op::log || node->op == Op::sqrt || node->op == Op::pow;
    if (node->op != Op::div || node->args[1]->op == Op::constant) return;
    // A sigmoid's divisor, an exponential plus a positive constant, is never near 0.
    const Expr& divisor = node->args[1];
    const bool is_sigmoids = divisor->op == Op::add && divisor->args[0]->op == Op::exp &&
                             divisor->args[1]->op == Op::constant && divisor->args[1]->real > 0;
    found = found || !is_sigmoids;
  });
  return found && definition.stages[0].reduction == Reduction::sum &&
         is_float(definition.stages[0].type.dtype);
}

}  // namespace hone
