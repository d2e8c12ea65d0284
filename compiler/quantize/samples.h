// Inside this folder: calibration samples, from a .npz file with an array for each input.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::quantize {

struct Samples {
  std::vector<std::vector<Tensor>> runs;      // Each has the model's inputs, in order.
  std::vector<std::vector<Tensor>> held_out;  // The last of every four, for judging the result. At least one.
  ModelOptions options;                       // Their shapes.
};

// Samples that are missing, fewer than two, not finite or of the wrong shape are bad input.
Samples read_samples(const std::filesystem::path& path, const onnx_import::Body& graph);

}  // namespace hone::quantize
