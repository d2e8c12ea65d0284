// Writing a graph in a few lines.
#pragma once

#include "compiler/import/value.h"
#include "tests/kit/tensors.h"

namespace hone::test {

class Net {
 public:
  static constexpr int64_t kMaxExtent = 100;

  Expr dim(int64_t min, int64_t max);
  Value input(const Shape& shape, DType dtype = DType::float32);
  Value constant(Tensor value);
  Value weights(const std::vector<int64_t>& shape, DType dtype = DType::float32);

  Graph finish(const std::vector<Value>& outputs);

 private:
  SizeRules rules_;
  GraphWriter writer_{rules_, kMaxExtent};
};

Value matmul(const Value& a, const Value& b, bool transpose_a = false, bool transpose_b = false);
// The same stride and padding along every spatial axis.
op::Window window(int64_t axes, int64_t stride, int64_t pad);
Value conv(const Value& data, const Value& weights, int64_t stride = 1, int64_t pad = 0, int64_t groups = 1);

std::vector<Tensor> random_inputs(const Graph& graph, const std::vector<int64_t>& dims = {});

// The kinds of its nodes, or for elementwise ones their functions, leaving out inputs and constants.
std::vector<std::string> operations_of(const Graph& graph);

}  // namespace hone::test
