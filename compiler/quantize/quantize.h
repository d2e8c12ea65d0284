// From a float ONNX model and sample inputs to a QDQ one: uint8 activations, and int8 weights with a scale
// for each channel.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace hone::quantize {

// How an activation's range is chosen from the values that the samples give it.
enum class Method : uint8_t { minmax, percentile, entropy };

struct Options {
  Method method = Method::minmax;
  double percentile = 99.99;
  bool power_of_two = false;
  int64_t float_layers = 0;  // So many of the worst stay in float,
  double max_error = 0;      // and unless this is 0, all whose error is above it.
  std::function<void(const std::string&)> on_progress;
};

struct LayerReport {
  std::string name;
  std::string type;
  double error = 0;  // Of its own result, quantised alone, relative to the float one in root mean square.
  bool quantized = true;
};

struct Result {
  std::string model;  // An ONNX file that holds its weights.
  std::vector<LayerReport> layers;
  double cosine = 0;  // Between its float outputs and the original's, over the samples.
};

Result quantize_model(const std::filesystem::path& model, const std::filesystem::path& samples,
                      const Options& options);

}  // namespace hone::quantize
