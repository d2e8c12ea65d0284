// From a float ONNX model and sample inputs to a QDQ one: uint8 activations, and int8 weights with a scale
// for each channel.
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
  // Unless this is 0, an error budget chooses the layers instead, and a matmul may scale each row as it runs.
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
  double error = 0;  // Of its own result in Scheme::int8, relative to the float one in root mean square.
  Scheme scheme = Scheme::int8;
};

// Of one output against the original's, on the samples that were held out.
struct OutputReport {
  std::string name;
  // For floats, the root mean square of the difference over the original's. For others, the share that
  // differ.
  double error = 0;
  double error_bound = 0;        // With room for the scatter between samples.
  std::optional<double> cosine;  // For floats.
  // A label is a value that is no float, or the place of the largest float in a row.
  int64_t labels = 0;
  int64_t changed_labels = 0;

  std::optional<double> agreement() const {
    if (labels == 0) return {};
    return static_cast<double>(labels - changed_labels) / static_cast<double>(labels);
  }
};

struct Result {
  std::string model;  // An ONNX file that holds its weights.
  std::vector<LayerReport> layers;
  std::vector<OutputReport> outputs;
  int64_t held_out = 0;  // How many samples judged the outputs. They chose neither scales nor layers.
};

// A model that quantising ruins is a failure.
Result quantize_model(const std::filesystem::path& model, const std::filesystem::path& samples,
                      const Options& options);

// Whether the file is a model that `quantize_model` made.
bool is_quantized_by_hone(const std::filesystem::path& file);

}  // namespace hone::quantize
