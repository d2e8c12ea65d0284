// Converts a float ONNX model to QDQ form, given sample inputs: uint8 activations, and int8 weights with a
// scale for each channel.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/plan/recipe.h"

namespace hone::quantize {

// How an activation's range is chosen from the values that the samples give it.
enum class Method : uint8_t { minmax, percentile, entropy };

struct Options {
  Method method = Method::minmax;
  double percentile = 99.99;
  bool power_of_two = false;
  int64_t float_layers = 0;  // How many of the layers with the largest errors stay in float.
  // If this is not 0, it is an error budget that chooses the layers instead, and a matmul may then compute a
  // scale for each row at run time.
  double max_error = 0;
  // Quantising fails if an output is past one of these limits. By default `min_agreement` is 90%, with one
  // changed label forgiven.
  double max_output_error = 0.2;
  std::optional<double> min_agreement;
  std::function<void(const std::string&)> on_progress = [](const std::string&) {};
};

struct LayerReport {
  std::string name;
  std::string type;
  double error = 0;  // The relative RMS error of the layer's own result in Scheme::int8.
  Scheme scheme = Scheme::int8;
};

// One output compared with the original model's, on the held-out samples.
struct OutputReport {
  std::string name;
  // For floats, the RMS of the difference divided by the RMS of the original. For other types, the fraction
  // of values that differ.
  double error = 0;
  double error_bound = 0;        // The error plus a margin for sampling variance.
  std::optional<double> cosine;  // For floats.
  // A label is an element of an output that is not a float, or the argmax of a row of class scores.
  int64_t labels = 0;
  int64_t changed_labels = 0;

  std::optional<double> agreement() const {
    if (labels == 0) return {};
    return static_cast<double>(labels - changed_labels) / static_cast<double>(labels);
  }
};

struct Result {
  std::string model;  // The bytes of an ONNX file, with the weights embedded.
  std::vector<LayerReport> layers;
  std::vector<OutputReport> outputs;
  int64_t held_out = 0;  // How many samples judged the outputs. They chose neither scales nor layers.
};

// Throws a failure if an output of the quantised model is outside the options' limits.
Result quantize_model(const std::filesystem::path& model, const std::filesystem::path& samples,
                      const Options& options);

// Whether the file is a model that `quantize_model` made.
bool is_quantized_by_hone(const std::filesystem::path& file);

}  // namespace hone::quantize
