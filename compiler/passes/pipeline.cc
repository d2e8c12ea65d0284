#include "compiler/passes/pipeline.h"

#include <algorithm>
#include <array>

#include "compiler/passes/integer_passes.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

using Pass = bool (*)(Graph&);

// Patterns are recognised before anything is moved into them or out of them.
constexpr auto kPasses = std::to_array<Pass>({
    simplify_splats,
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

// These would hide patterns from the others, so they wait until those have settled.
constexpr auto kLatePasses = std::to_array<Pass>({mean_to_pool, merge_sibling_matmuls});

// These come first, because folding would turn quantised weights into floats.
constexpr auto kGatheringPasses = std::to_array<Pass>(
    {fold_unquantized_constants, merge_common_nodes, simplify_arithmetic, remove_redundant_casts,
     mean_to_pool, make_unsigned, sink_dequantize, raise_quantize, make_sums_integer});
constexpr auto kRescalingPasses =
    std::to_array<Pass>({fuse_rescales, tabulate_functions, make_softmax_integer});

// Real models settle in under ten rounds. Stopping early costs only speed.
constexpr int kMaxRounds = 64;

// Dead nodes would count as users, and hold their constants' memory.
bool run(Pass pass, Graph& graph) {
  if (!pass(graph)) return false;
  remove_dead_nodes(graph);
  return true;
}

}  // namespace

Graph optimize(Graph graph, op::Arithmetic products) {
  remove_dead_nodes(graph);
  const auto run_all = [&](const auto& passes) {
    bool changed = false;
    for (const Pass pass : passes) changed = run(pass, graph) || changed;
    return changed;
  };
  const auto settle = [&](const auto& passes, const auto& late_passes) {
    for (int round = 0; round < kMaxRounds; ++round) {
      if (!run_all(passes) && !run_all(late_passes)) break;
    }
  };
  if (std::ranges::any_of(graph.nodes, [](const Node& node) {
        return is_function(node, "dequantize") || is_function(node, "centre");
      })) {
    settle(kGatheringPasses, kRescalingPasses);
    run(narrow_products, graph);
  }
  settle(kPasses, kLatePasses);
  if (products != op::Arithmetic::plain && lower_precision(graph, products)) remove_dead_nodes(graph);
  run(inline_scalars, graph);
  return graph;
}

}  // namespace hone
