// Inside this folder: how far one output of a quantised model is from the original's, over samples.
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/quantize/quantize.h"
#include "support/tensor.h"

namespace hone::quantize {

// The statistical rule of three: if no label changed among n, the true rate may still be 3 / n.
inline constexpr double kUnseenChanges = 3;

// How an output responds to changes in the results of the model's matmuls and convolutions.
enum class Response : uint8_t {
  none,  // It does not depend on them, so no precision changes it.
  smooth,
  in_jumps,  // Through a label, a comparison or a rounding, so it may stay the same on many samples by luck.
};

std::vector<Response> responses_of(const Graph& graph);

class Comparison {
 public:
  // With `may_be_scores`, a float output may be class scores, and each row's argmax is compared as a label.
  explicit Comparison(bool may_be_scores = false) : may_be_scores_(may_be_scores) {}

  // One sample's results, which have one type and shape.
  void add(const Tensor& original, const Tensor& quantized);

  double error() const;
  // The value that an error budget limits: the error plus three standard errors, or more if there are few
  // samples.
  double sure_bound(Response response) const;
  OutputReport report(const std::string& name) const;

 private:
  // For floats, the sums of the squared differences and of the squared originals. For another type, the
  // counts of the values that differ and of all values.
  struct Sums {
    double difference = 0;
    double original = 0;
  };

  void add_floats(const Tensor& original, const Tensor& quantized);
  void add_labels(const Tensor& original, const Tensor& quantized);
  double with_scatter(double standard_errors) const;

  bool may_be_scores_;
  bool is_float_ = true;
  std::vector<Sums> samples_;
  Sums total_;
  double values_ = 0;
  double quantized_squares_ = 0;
  int64_t labels_ = 0;
  int64_t changed_labels_ = 0;
};

// Why the output is unfit for use, or an empty string if it is within the options' limits.
std::string fault_of(const OutputReport& output, const Options& options);

}  // namespace hone::quantize
