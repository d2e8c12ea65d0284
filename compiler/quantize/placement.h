// Inside this folder: where a model is quantised.
//
// A layer is a convolution or a matmul with constant weights, and reads quantised data. The operators between
// two layers do too, if all of them can work on integers. Everything else reads floats, as it did.
#pragma once

#include "compiler/import/onnx/model_file.h"

namespace hone::quantize {

using onnx_import::Operation;

// What the importer makes of the tensors around the operators that matter here.
struct Facts {
  std::set<std::string> activations;        // Float32, and computed from the inputs.
  std::map<std::string, Tensor> constants;  // Float32.
};

// The tensors that `Facts` must cover.
std::vector<std::string> tensors_of_interest(const onnx_import::Body& graph);

// Those that may depend on an input, or on its shape.
std::set<std::string> tensors_after_inputs(const onnx_import::Body& graph);

// In an order that can run.
std::vector<const Operation*> find_layers(const onnx_import::Body& graph, const Facts& facts);

struct Placement {
  std::set<const Operation*> readers;  // Those that read their activations quantised.
  std::set<std::string> tensors;       // Those activations.

  // A tensor that only moves another's values takes its scale. Each comes after its source.
  std::vector<std::pair<std::string, std::string>> inherited;
};

Placement place(const onnx_import::Body& graph, const Facts& facts,
                const std::vector<const Operation*>& layers);

}  // namespace hone::quantize
