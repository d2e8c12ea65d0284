#include "tests/kit/net.h"

#include "compiler/expr/rewrite.h"

namespace hone::test {

Expr Net::dim(int64_t min, int64_t max) {
  std::vector<Expr>& dims = writer_.graph().dims;
  return dims.emplace_back(dimension("d" + std::to_string(dims.size()), std::ssize(dims), {min, max}));
}

Value Net::input(const Shape& shape, DType dtype) {
  Graph& graph = writer_.graph();
  return {writer_, graph.add_input("x" + std::to_string(graph.inputs.size()), {dtype, shape})};
}

Value Net::constant(Tensor value) { return {writer_, writer_.add_constant(std::move(value))}; }

Value Net::weights(const std::vector<int64_t>& shape, DType dtype) {
  return constant(random_tensor(dtype, shape, 100 + std::ssize(writer_.graph().nodes)));
}

Graph Net::finish(const std::vector<Value>& outputs) {
  Graph graph = writer_.graph();
  for (const Value& output : outputs)
    graph.outputs.push_back({"y" + std::to_string(graph.outputs.size()), output.id()});
  return graph;
}

Value matmul(const Value& a, const Value& b, bool transpose_a, bool transpose_b) {
  return add_node(op::MatMul{transpose_a, transpose_b}, {a, b});
}

op::Window window(int64_t axes, int64_t stride, int64_t pad) {
  const auto all = [&](int64_t value) { return std::vector<int64_t>(axes, value); };
  return {all(stride), all(1), all(pad), all(pad)};
}

Value conv(const Value& data, const Value& weights, int64_t stride, int64_t pad, int64_t groups) {
  return add_node(op::Conv{window(data.rank() - 2, stride, pad), groups}, {data, weights});
}

std::vector<Tensor> random_inputs(const Graph& graph, const std::vector<int64_t>& dims) {
  std::vector<Tensor> inputs;
  for (const Port& input : graph.inputs) {
    const TensorType& type = graph[input.node].type;
    std::vector<int64_t> shape;
    for (const Expr& extent : type.shape) shape.push_back(evaluate_extent(extent, dims));
    inputs.push_back(random_tensor(type.dtype, shape, std::ssize(inputs)));
  }
  return inputs;
}

std::vector<std::string> operations_of(const Graph& graph) {
  std::vector<std::string> names;
  for (const Node& node : graph.nodes) {
    if (node.as<op::Input>() != nullptr || node.as<op::Constant>() != nullptr) continue;
    const auto* function = node.as<op::Elementwise>();
    names.push_back(function != nullptr ? function->name : to_string(kind_of(node.op)));
  }
  return names;
}

}  // namespace hone::test
