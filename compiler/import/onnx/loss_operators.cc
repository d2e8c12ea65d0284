// Classification losses.
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

Value negative_log_likelihood(const Call& c, const Value& scores) {
  check_rank(scores, 2, kMaxRank);
  const Value labels = cast(c[1], DType::int64);
  const Value ignored = call("equal", {labels, c.add_extents({c.integer("ignore_index", INT64_MIN)}, {})});
  const Value classes = checked_up_to(c, call("where", {ignored, labels.scalar(0), labels}),
                                      scores.extent(1) - 1, Requirement::index_in_range);
  const Value zero = scores.scalar(0);
  const Value weights =
      call("where",
           {ignored, zero,
            c.has(2) ? add_node(op::Gather{0}, {cast(c[2], scores.dtype()), classes}) : scores.scalar(1)});
  const Value picked = squeeze(add_node(op::GatherElements{1}, {scores, unsqueeze(classes, {1})}), {1});
  const Value losses = call("where", {ignored, zero, call("neg", {picked}) * weights});

  const std::string reduction = c.choice("reduction", {"mean", "sum", "none"});
  const auto total = [](const Value& x) {
    return reshape(reduce(x, Reduction::sum, axes_from(0, x.rank())), {});
  };
  return cast(reduction == "none"  ? losses
              : reduction == "sum" ? total(losses)
                                   : total(losses) / total(weights),
              c[0].dtype());
}

Outputs import_cross_entropy(const Call& c) {
  const Value scores = log_softmax(widened(c[0]), 1);
  return {negative_log_likelihood(c, scores), cast(scores, c[0].dtype())};
}

}  // namespace

OperatorTable loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss", [](const Call& c) { return negative_log_likelihood(c, widened(c[0])); }},
      {"SoftmaxCrossEntropyLoss", import_cross_entropy}};
}

}  // namespace hone::onnx_import
