// A graph in a lower precision, with no study to choose it.
#pragma once

#include "compiler/graph/graph.h"
#include "compiler/plan/recipe.h"

namespace hone::test {

// Every layer that can take the scheme does. Its scales are fitted to this one sample.
Graph lowered_to(const Graph& graph, Scheme scheme, const std::vector<Tensor>& sample,
                 const std::vector<int64_t>& dims = {});
// Fitted to `random_inputs`, at the largest sizes.
Graph lowered_to(const Graph& graph, Scheme scheme);

}  // namespace hone::test
