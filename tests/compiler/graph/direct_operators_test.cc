#include "compiler/eval/direct_operators.h"

#include "compiler/eval/interpreter.h"
#include "compiler/graph/shapes.h"
#include "tests/kit/tensors.h"

namespace hone::test {
namespace {

Tensor floats(std::vector<int64_t> shape, int64_t seed = 0) {
  return random_tensor(DType::float32, std::move(shape), seed);
}

void expect_as_defined(const Operator& op, const std::vector<Tensor>& inputs) {
  std::vector<TensorType> types;
  types.reserve(inputs.size());
  for (const Tensor& input : inputs) types.push_back(type_of(input));
  const Definition definition = define(op, types);
  EXPECT_TRUE(are_close({evaluate_directly(op, inputs, definition.result().type).value_or(Tensor())},
                        {evaluate(definition, inputs)}, 1e-7))
      << to_string(op);
}

TEST(DirectOperators, MatmulsBroadcastAndTranspose) {
  expect_as_defined(op::MatMul{}, {floats({2, 1, 3, 5}), floats({4, 5, 7}, 1)});
  expect_as_defined(op::MatMul{true, false}, {floats({5, 3}), floats({2, 5, 7}, 1)});
  expect_as_defined(op::MatMul{false, true}, {floats({2, 3, 5}), floats({7, 5}, 1)});
}

TEST(DirectOperators, ConvolutionsTakeEveryWindow) {
  expect_as_defined(op::Conv{{{2, 1}, {1, 2}, {1, 0}, {2, 3}}, 2},
                    {floats({2, 4, 7, 6}), floats({6, 2, 3, 2}, 1)});
  expect_as_defined(op::Conv{{{3}, {1}, {4}, {0}}, 3}, {floats({1, 3, 11}), floats({3, 1, 5}, 1)});
  expect_as_defined(op::Conv{{{1, 1, 1}, {1, 1, 1}, {1, 0, 1}, {0, 0, 1}}},
                    {floats({1, 2, 3, 4, 3}), floats({2, 2, 2, 2, 3}, 1)});
}

TEST(DirectOperators, ScattersCombineTheUpdatesOfOneRow) {
  for (const Reduction reduction :
       {Reduction::none, Reduction::sum, Reduction::product, Reduction::max, Reduction::min})
    expect_as_defined(op::Scatter{reduction},
                      {floats({5, 3}), tensor_of({4}, {1, -1, 1, 0}, DType::int64), floats({4, 3}, 1)});
}

}  // namespace
}  // namespace hone::test
