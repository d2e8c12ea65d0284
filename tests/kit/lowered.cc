#include "tests/kit/lowered.h"

#include "compiler/eval/interpreter.h"
#include "compiler/precision/lower_precision.h"
#include "compiler/quantize/encodings.h"
#include "compiler/quantize/host_model.h"
#include "tests/kit/net.h"

namespace hone::test {

Graph lowered_to(const Graph& graph, Scheme scheme, const std::vector<Tensor>& sample,
                 const std::vector<int64_t>& dims) {
  const std::vector<Layer> layers = find_layers(graph);
  Recipe recipe;
  for (const Layer& layer : layers) {
    recipe.push_back({can_take(graph, layer, scheme) ? scheme : Scheme::fp32});
    if (!is_integer(recipe.back().scheme)) continue;
    Graph watched = graph;
    watched.outputs.clear();
    quantize::add_output(watched, layer.data, graph[layer.products[0]].as<op::Conv>() != nullptr);
    const Tensor data = evaluate(watched, sample, dims)[0];
    quantize::ChannelStatistics statistics(data.shape().back());
    statistics.add(data.elements<float>());
    std::vector<WeightColumns> weights;
    for (const NodeId product : layer.products) weights.emplace_back(graph, product);
    recipe.back().encoding = statistics.fit(scheme, weights, is_padded(graph, layer));
  }
  return lower_precision(graph, layers, recipe);
}

Graph lowered_to(const Graph& graph, Scheme scheme) {
  std::vector<int64_t> dims;
  for (const Expr& dim : graph.dims) dims.push_back(dim->range.max);
  return lowered_to(graph, scheme, random_inputs(graph, dims), dims);
}

}  // namespace hone::test
