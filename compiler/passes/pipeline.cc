#include "compiler/passes/pipeline.h"

#include <array>

#include "compiler/passes/passes.h"

namespace hone {
namespace {

using Pass = bool (*)(Graph&);

// Patterns are recognised before anything is moved into them or out of them.
constexpr auto kPasses = std::to_array<Pass>({
    fold_constants,
    merge_common_nodes,
    simplify_arithmetic,
    recognize_layer_norm,
    recognize_activations,
    simplify_views,
    fold_transposes_into_matmuls,
    sink_views,
    fold_pads,
    fold_batch_norm,
});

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
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    for (const Pass pass : kPasses) changed = run(pass, graph) || changed;
  }
  run(inline_scalars, graph);
  return graph;
}

}  // namespace hone
