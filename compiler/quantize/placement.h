// Inside this folder: decides which tensors of a model are quantised, and which operators read them so.
//
// A layer is a convolution or a matmul with constant weights, and reads quantised data. So do the operators
// between two layers, if all of them can work on integers. Every other operator still reads floats.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::quantize {

using onnx_import::Operation;

// Which of the tensors from `tensors_of_interest` the importer finds to be activations, and which constants.
struct Facts {
  std::set<std::string> activations;        // Float32, and computed from the inputs.
  std::map<std::string, Tensor> constants;  // Float32.
};

// The tensors that `Facts` must cover.
std::vector<std::string> tensors_of_interest(const onnx_import::Body& graph);

// The tensors that may depend on a model input, or on its shape.
std::set<std::string> tensors_after_inputs(const onnx_import::Body& graph);

// The layers, in topological order.
std::vector<const Operation*> find_layers(const onnx_import::Body& graph, const Facts& facts);

struct Placement {
  std::set<const Operation*> readers;  // The operators that read their activations quantised.
  std::set<std::string> tensors;       // Those activations.

  // Pairs of a tensor and its source, where the tensor only rearranges or selects the source's values and so
  // takes its scale. They are in topological order.
  std::vector<std::pair<std::string, std::string>> inherited;
};

Placement place(const onnx_import::Body& graph, const Facts& facts,
                const std::vector<const Operation*>& layers);

}  // namespace hone::quantize
