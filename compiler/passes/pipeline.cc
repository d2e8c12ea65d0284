#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <array>
#include <span>

#include "compiler/graph/attention.h"
#include "compiler/passes/integer_passes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

using Pass = bool (*)(Graph&);

// A quantised graph goes through these first, because constant folding would turn its weights into floats.
constexpr auto kIntegerPasses = std::to_array<Pass>(
    {fold_unquantized_constants, merge_common_nodes, simplify_arithmetic, remove_redundant_casts,
     mean_to_pool, make_unsigned, sink_dequantize, raise_quantize, make_sums_integer});

// These replace what lies between a dequantise and a quantise, so they wait until those have stopped moving.
constexpr auto kLateIntegerPasses =
    std::to_array<Pass>({fuse_rescales, tabulate_functions, make_softmax_integer});

// Patterns are recognised before anything is moved into them or out of them.
constexpr auto kPasses = std::to_array<Pass>({
    simplify_splats,
    fold_transposes_of_tied_weights,
    fold_constants,
    merge_common_nodes,
    simplify_arithmetic,
    remove_redundant_casts,
    recognize_layer_norm,
    recognize_activations,
    simplify_views,
    simplify_concats,
    fold_transposes_into_matmuls,
    sink_views,
    fold_pads,
    fold_batch_norm,
    pool_before_relu,
});

// These would hide patterns from kPasses, so they wait until those have settled.
constexpr auto kLatePasses =
    std::to_array<Pass>({mean_to_pool, merge_sibling_matmuls, split_group_norms, convolve_before_upsampling});

// Real models reach a fixed point in under ten rounds. Stopping early only leaves the model slower.
constexpr int kMaxRounds = 64;

// Dead nodes are removed after each pass, because they would count as users and keep their constants alive.
bool run(Pass pass, Graph& graph) {
  if (!pass(graph)) return false;
  remove_dead_nodes(graph);
  return true;
}

bool run_all(std::span<const Pass> passes, Graph& graph) {
  bool changed = false;
  for (const Pass pass : passes) changed = run(pass, graph) || changed;
  return changed;
}

// The late passes run only in a round in which the others change nothing.
void settle(std::span<const Pass> passes, std::span<const Pass> late_passes, Graph& graph) {
  for (int round = 0; round < kMaxRounds; ++round) {
    if (!run_all(passes, graph) && !run_all(late_passes, graph)) break;
  }
}

bool is_quantized(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return is_function(node, "dequantize") || is_function(node, "centre");
  });
}

// Optimises a graph and the bodies of its branches and loops. On a CPU, only a decoder's attention becomes
// one operator. In other models it is left to the regions, which can choose each part's precision.
Graph optimize_part(Graph graph, bool is_of_decoder, bool is_for_gpu) {
  remove_dead_nodes(graph);
  if (is_of_decoder) run(raise_last_position, graph);

  for (Node& node : graph.nodes) {
    for (auto* body : bodies_of(node.op))
      *body = std::make_shared<const Graph>(optimize_part(**body, is_of_decoder, is_for_gpu));
  }
  // This precedes constant folding, which would fail on a check whose result a `where` discards.
  run(mask_discarded_checks, graph);
  if (is_quantized(graph)) {
    settle(kIntegerPasses, kLateIntegerPasses, graph);
    run(narrow_products, graph);
  }
  settle(kPasses, kLatePasses, graph);
  if (is_of_decoder) run(tie_embeddings, graph);
  if ((is_of_decoder || is_for_gpu) &&
      recognize_attention(graph, is_of_decoder ? INT64_MAX : kLargestHeadOnGpu))
    remove_dead_nodes(graph);
  run(fuse_into_attention, graph);
  run(zero_dead_weights, graph);
  run(inline_scalars, graph);
  return graph;
}

}  // namespace

Graph optimize(Graph graph, bool is_for_gpu) {
  const bool is_decoder = graph.context.has_value();
  return optimize_part(std::move(graph), is_decoder, is_for_gpu);
}

Graph with_tensor_cores(Graph graph, op::Arithmetic arithmetic) {
  use_tensor_cores(graph, arithmetic);
  remove_dead_nodes(graph);
  const std::optional<DType> narrow = narrow_type_of(arithmetic);
  if (narrow && narrow_factors(graph, *narrow)) remove_dead_nodes(graph);
  return graph;
}

}  // namespace hone
