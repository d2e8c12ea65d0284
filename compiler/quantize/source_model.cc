#include "compiler/quantize/source_model.h"

#include "compiler/import/onnx/import_graph.h"

namespace hone::quantize {
namespace {

Graph graph_of(onnx_import::Model model, const ModelOptions& options,
               const std::vector<std::string>& tensors) {
  if (!tensors.empty()) model.graph.outputs.clear();
  for (const std::string& name : tensors) model.graph.outputs.push_back({name});
  Graph graph = onnx_import::import_graph(model, options);
  check_can_be_sampled(graph);
  return graph;
}

}  // namespace

Graph SourceModel::import(const std::vector<std::string>& tensors) const {
  return graph_of(model, options, tensors);
}

Graph SourceModel::import_written(const std::string& written, const std::vector<std::string>& tensors) const {
  return graph_of(onnx_import::parse_model(written, path), options, tensors);
}

}  // namespace hone::quantize
