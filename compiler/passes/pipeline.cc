#include "compiler/passes/pipeline.h"

#include <array>

#include "compiler/passes/passes.h"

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

// Real models settle in under ten rounds. Stopping early costs only speed.
constexpr int kMaxRounds = 64;

// Dead nodes would count as users, and hold their constants' memory.
bool run(Pass pass, Graph& graph) {
  if (!pass(graph)) return false;
  remove_dead_nodes(graph);
  return true;
}

}  // namespace

Graph optimize(Graph graph) {
  remove_dead_nodes(graph);
  const auto run_all = [&](const auto& passes) {
    bool changed = false;
    for (const Pass pass : passes) changed = run(pass, graph) || changed;
    return changed;
  };
  for (int round = 0; round < kMaxRounds; ++round) {
    if (!run_all(kPasses) && !run_all(kLatePasses)) break;
  }
  run(inline_scalars, graph);
  return graph;
}

}  // namespace hone
