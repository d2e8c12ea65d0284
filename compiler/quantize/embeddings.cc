#include "compiler/quantize/embeddings.h"

#include <algorithm>

#include "compiler/import/onnx/order.h"
#include "compiler/quantize/placement.h"

namespace hone::quantize {

std::set<std::string> embeddings_of(const onnx_import::Body& graph) {
  static const std::set<std::string> kSources{"LayerNormalization", "LpNormalization", "RMSNormalization"};
  static const std::set<std::string> kKeepers{"Add",     "Cast",       "Flatten",   "Gather",  "Identity",
                                              "Mul",     "ReduceMean", "ReduceSum", "Reshape", "Slice",
                                              "Squeeze", "Transpose",  "Unsqueeze"};
  const std::set<std::string> computed = tensors_after_inputs(graph);
  std::set<std::string> exponentials;
  std::set<std::string> embeddings;
  for (const Operation* operation : order_of(graph)) {
    const std::vector<std::string>& inputs = operation->inputs;
    if (operation->type == "Exp") exponentials.insert(operation->outputs[0]);
    // A norm that is written out ends in a division, and so does a softmax.
    const bool is_norm = operation->type == "Div" && inputs.size() == 2 && computed.contains(inputs[1]) &&
                         !exponentials.contains(inputs[0]);
    const bool keeps =
        kKeepers.contains(operation->type) &&
        std::ranges::any_of(inputs, [&](const auto& name) { return embeddings.contains(name); });
    if (kSources.contains(operation->type) || is_norm || keeps) embeddings.insert(operation->outputs[0]);
  }
  std::erase_if(embeddings, [&](const std::string& name) {
    return std::ranges::count(graph.outputs, name, &onnx_import::Declaration::name) == 0;
  });
  return embeddings;
}

}  // namespace hone::quantize
