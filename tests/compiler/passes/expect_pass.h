// Runs a pass, and checks the operations that are left and that the values are the same.
#pragma once

#include <gmock/gmock.h>

#include "compiler/eval/interpreter.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/pipeline.h"
#include "tests/kit/net.h"

namespace hone::test {

using Pass = bool (*)(Graph&);

inline bool whole_pipeline(Graph& graph) {
  graph = optimize(graph);
  return true;
}

inline Graph expect_fires(Pass pass, const Graph& before, const std::vector<std::string>& operations) {
  Graph after = before;
  remove_dead_nodes(after);
  EXPECT_TRUE(pass(after));
  remove_dead_nodes(after);
  EXPECT_EQ(operations_of(after), operations) << to_string(after);
  const std::vector<int64_t> dims = largest_dims(before.dims);
  const std::vector<Tensor> inputs = random_inputs(before, dims);
  EXPECT_TRUE(are_close(evaluate(after, inputs, dims), evaluate(before, inputs, dims)));
  return after;
}

inline void expect_idle(Pass pass, Graph graph) {
  remove_dead_nodes(graph);
  EXPECT_FALSE(pass(graph)) << to_string(graph);
}

}  // namespace hone::test
