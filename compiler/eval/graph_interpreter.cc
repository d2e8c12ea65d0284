// Runs a graph node by node, with its branches and loops.
#include <fmt/format.h>

#include <algorithm>

#include "compiler/eval/direct_operators.h"
#include "compiler/eval/interpreter.h"
#include "compiler/expr/rewrite.h"
#include "support/error.h"

namespace hone {
namespace {

using Tensors = std::vector<Tensor>;

Tensor row_of(const Tensor& all, int64_t index) {
  Tensor row(all.dtype(), {all.shape().begin() + 1, all.shape().end()});
  std::copy_n(all.bytes().begin() + index * std::ssize(row.bytes()), row.bytes().size(), row.bytes().begin());
  return row;
}

class GraphInterpreter {
 public:
  GraphInterpreter(const Graph& graph, std::span<const int64_t> dims) : dims_(dims.begin(), dims.end()) {
    dims_.resize(std::max(dims.size(), graph.dims.size() + graph.found_dims.size()));
  }

  Tensors run(const Graph& graph, std::span<const Tensor> inputs) {
    ensure(inputs.size() == graph.inputs.size(), "each input of a graph has a tensor");
    const std::vector<std::vector<NodeId>> users = users_of(graph);
    std::vector<Tensors> values(graph.nodes.size());
    for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i].node] = {inputs[i]};
    for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
      const Node& node = graph[id];
      if (node.as<op::Input>() != nullptr) continue;
      Tensors operands;
      for (const NodeId input : node.inputs) std::ranges::copy(values[input], std::back_inserter(operands));
      values[id] = run_node(graph, id, operands);
      for (const NodeId input : node.inputs) {
        if (users[input].back() == id) values[input].clear();
      }
    }
    Tensors outputs;
    for (const Port& output : graph.outputs) outputs.push_back(values[output.node][0]);
    return outputs;
  }

 private:
  bool holds(const Expr& condition) const { return evaluate_extent(select(condition, 1, 0), dims_) != 0; }

  std::vector<int64_t> extents_of(const Shape& shape) const {
    std::vector<int64_t> extents;
    for (const Expr& extent : shape) extents.push_back(evaluate_extent(extent, dims_));
    return extents;
  }

  void set(const Expr& dim, int64_t value) {
    if (value < dim->range.min || value > dim->range.max) {
      throw bad_input(fmt::format("the extent {} is {}, which is outside {}..{}", dim->name, value,
                                  dim->range.min, dim->range.max));
    }
    dims_[dim->integer] = value;
  }

  void set_varying(const op::Results& results, std::span<const Tensor> tensors) {
    for (size_t k = 0; k < tensors.size(); ++k) {
      const Shape& shape = results.types[k].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (std::ranges::count(results.varying, shape[axis]) > 0) set(shape[axis], tensors[k].shape()[axis]);
      }
    }
  }

  Tensors run_if(const op::If& branch, std::span<const Tensor> operands) {
    const size_t own = branch.then->inputs.size();
    Tensors results = holds(branch.condition) ? run(*branch.then, operands.first(own))
                                              : run(*branch.otherwise, operands.subspan(own));
    set_varying(branch.results, results);
    return results;
  }

  Tensors run_loop(const op::Loop& loop, Tensors operands) {
    const auto carried = static_cast<size_t>(loop.carried);
    std::vector<std::vector<std::byte>> stacks(loop.results.types.size());
    set_varying(loop.results, std::span(operands).first(carried));
    int64_t count = 0;
    bool goes_on = holds(loop.starts);
    while (goes_on && (!loop.limit.defined() || holds(count < loop.limit))) {
      Tensors inputs = operands;
      for (Tensor& all : std::span(inputs).subspan(carried, loop.scanned)) all = row_of(all, count);
      set(loop.iteration, count++);
      const Tensors outputs = run(*loop.body, inputs);
      goes_on = holds(loop.continues);  // At the extents that the body saw.
      std::copy_n(outputs.begin(), carried, operands.begin());
      set_varying(loop.results, std::span(operands).first(carried));
      for (size_t k = carried; k < outputs.size(); ++k)
        std::ranges::copy(outputs[k].bytes(), std::back_inserter(stacks[k]));
    }
    if (loop.count.defined()) set(loop.count, count);
    operands.resize(carried);
    for (size_t k = carried; k < stacks.size(); ++k) {
      const TensorType& type = loop.results.types[k];
      std::ranges::copy(stacks[k], operands.emplace_back(type.dtype, extents_of(type.shape)).bytes().begin());
    }
    return operands;
  }

  Tensors run_node(const Graph& graph, NodeId id, const Tensors& operands) {
    const Node& node = graph[id];
    if (const auto* constant = node.as<op::Constant>()) return {constant->value};
    if (const auto* result = node.as<op::Result>()) return {operands[result->index]};
    if (const auto* branch = node.as<op::If>()) return run_if(*branch, operands);
    if (const auto* loop = node.as<op::Loop>()) return run_loop(*loop, operands);
    if (const auto* setter = node.as<op::SetDimension>()) {
      set(setter->dimension, operands[0].integer_at(0));
      return {};
    }
    const bool inputs_fit = std::ranges::equal(node.inputs, operands, [&](NodeId input, const Tensor& given) {
      return given.dtype() == graph[input].type.dtype && given.shape() == extents_of(graph[input].type.shape);
    });
    const std::optional<Tensor> direct =
        inputs_fit
            ? evaluate_directly(node.op, operands, {node.type.dtype, shape_of(extents_of(node.type.shape))})
            : std::nullopt;
    return {direct ? *direct : evaluate(graph.definition_of(id), operands, dims_)};
  }

  std::vector<int64_t> dims_;
};

}  // namespace

std::vector<Tensor> evaluate(const Graph& graph, const std::vector<Tensor>& inputs,
                             std::span<const int64_t> dims) {
  return GraphInterpreter(graph, dims).run(graph, inputs);
}

}  // namespace hone
