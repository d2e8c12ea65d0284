#include "compiler/quantize/comparison.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "compiler/graph/node_kinds.h"

namespace hone::quantize {
namespace {

constexpr double kDefaultAgreement = 0.9;
constexpr double kLeastMask = 1000;

// The length of the rows of class scores that the tensor may hold: [classes], [batch, classes] or
// [batch, positions, classes], perhaps with axes of 1 after them. An image holds none.
int64_t classes_of(std::vector<int64_t> shape) {
  while (shape.size() > 2 && shape.back() == 1) shape.pop_back();
  return shape.empty() || shape.size() > 3 ? 0 : shape.back();
}

int64_t label_of(const Tensor& scores, int64_t first, int64_t classes) {
  int64_t best = first;
  for (int64_t i = first + 1; i < first + classes; ++i) {
    if (scores.real_at(i) > scores.real_at(best)) best = i;
  }
  return best;
}

}  // namespace

void Comparison::add(const Tensor& original, const Tensor& quantized) {
  is_float_ = is_float(original.dtype());
  values_ += static_cast<double>(original.size());
  Sums& sums = samples_.emplace_back();
  if (is_float_) {
    add_floats(original, quantized);
    if (may_be_scores_) add_labels(original, quantized);
  } else {
    for (int64_t i = 0; i < original.size(); ++i)
      sums.difference += original.integer_at(i) != quantized.integer_at(i) ? 1 : 0;
    sums.original = static_cast<double>(original.size());
    labels_ += original.size();
    changed_labels_ += static_cast<int64_t>(sums.difference);
  }
  total_.difference += sums.difference;
  total_.original += sums.original;
}

// Mask values (an infinity, a NaN, or a number so large that it would hide all the others) are ignored where
// both tensors agree on them. If only one tensor has an infinity or a NaN, the error is infinite.
void Comparison::add_floats(const Tensor& original, const Tensor& quantized) {
  Sums& sums = samples_.back();
  for (int64_t i = 0; i < original.size(); ++i) {
    const double exact = original.real_at(i);
    const double rough = quantized.real_at(i);
    if (exact == rough && std::abs(exact) >= kLeastMask) continue;
    if (std::isfinite(exact) && std::isfinite(rough)) {
      sums.difference += (rough - exact) * (rough - exact);
      sums.original += exact * exact;
      quantized_squares_ += rough * rough;
    } else if (exact != rough && !(std::isnan(exact) && std::isnan(rough))) {
      sums.difference = HUGE_VAL;
    }
  }
}

void Comparison::add_labels(const Tensor& original, const Tensor& quantized) {
  const int64_t classes = classes_of(original.shape());
  for (int64_t first = 0; classes > 1 && first < original.size(); first += classes) {
    ++labels_;
    if (label_of(original, first, classes) != label_of(quantized, first, classes)) ++changed_labels_;
  }
}

double Comparison::error() const {
  if (total_.difference == 0) return 0;
  const double ratio = total_.original > 0 ? total_.difference / total_.original : HUGE_VAL;
  return is_float_ ? std::sqrt(ratio) : ratio;
}

// The error plus this many standard errors. The squared error, or the share of values that differ, is a ratio
// of two sums over the samples, so this uses the variance of a ratio estimator.
double Comparison::with_scatter(double standard_errors) const {
  const double ratio = is_float_ ? error() * error() : error();
  const auto count = static_cast<double>(samples_.size());
  if (count < 2 || ratio == 0 || std::isinf(ratio)) return error();
  double squares = 0;
  for (const Sums& sample : samples_) squares += std::pow(sample.difference - ratio * sample.original, 2);
  const double bound = ratio + standard_errors * std::sqrt(squares * count / (count - 1)) / total_.original;
  return is_float_ ? std::sqrt(bound) : bound;
}

double Comparison::sure_bound(Response response) const {
  if (response == Response::none || values_ == 0) return error();
  const double bound = with_scatter(3 * (1 + 2 / static_cast<double>(samples_.size())));
  if (!is_float_) return std::max(bound, (total_.difference + kUnseenChanges) / values_);
  // Each unseen jump is taken to be as large as a typical value.
  return response == Response::in_jumps && bound == 0 ? std::sqrt(kUnseenChanges / values_) : bound;
}

std::vector<Response> responses_of(const Graph& graph) {
  std::vector<Response> nodes;
  for (const Node& node : graph.nodes) {
    Response own = Response::none;
    for (const NodeId input : node.inputs) own = std::max(own, nodes[input]);
    if (own != Response::none && (has_jumps(node) || !is_float(node.type.dtype))) own = Response::in_jumps;
    nodes.push_back(
        is_product(node) || node.as<op::BlockMatMul>() != nullptr ? std::max(own, Response::smooth) : own);
  }
  std::vector<Response> outputs;
  for (const Port& port : graph.outputs) outputs.push_back(nodes[port.node]);
  return outputs;
}

OutputReport Comparison::report(const std::string& name) const {
  OutputReport report{name, error(), is_float_ ? with_scatter(2) : error(), {}, labels_, changed_labels_};
  if (!is_float_) return report;
  const double lengths = std::sqrt(total_.original * quantized_squares_);
  const double product = (total_.original + quantized_squares_ - total_.difference) / 2;
  report.cosine = total_.difference == 0 ? 1 : lengths > 0 && std::isfinite(product) ? product / lengths : 0;
  return report;
}

std::string fault_of(const OutputReport& output, const Options& options) {
  std::vector<std::string> faults;
  if (output.error_bound > options.max_output_error) {
    faults.push_back(fmt::format("has an error of {:.1f}%{}, and --max-output-error is {:g}%",
                                 100 * output.error,
                                 output.error > options.max_output_error
                                     ? ""
                                     : fmt::format(" that may be {:.1f}%", 100 * output.error_bound),
                                 100 * options.max_output_error));
  }
  // Among few labels, one near tie that tips over would otherwise fail a sound model.
  const int64_t forgiven = options.min_agreement ? 0 : 1;
  const double least = options.min_agreement.value_or(kDefaultAgreement);
  if (output.labels > 0 && static_cast<double>(output.labels - output.changed_labels + forgiven) /
                                   static_cast<double>(output.labels) <
                               least) {
    faults.push_back(fmt::format("keeps {:.1f}% of its {} labels, and --min-agreement is {:g}%",
                                 100 * output.agreement().value_or(0), output.labels, 100 * least));
  }
  return faults.empty() ? "" : fmt::format("output '{}' {}", output.name, fmt::join(faults, "; it "));
}

}  // namespace hone::quantize
