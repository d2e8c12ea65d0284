// A 16-bit matmul or convolution rounds its operands anyway, so an operand's producer may as well round it:
//
//   conv(relu(x), w)   becomes   conv(float16(relu(x)), w)
//
// That halves the tensor's memory traffic, and lets the consumer copy it straight to shared memory. A
// residual add or an attention's formula that also reads the tensor gets the rounded values. If it has any
// other reader, it stays in float32.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/node_kinds.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"

namespace hone {
namespace {

NodeId converted(Rewriter& g, NodeId id, DType dtype) {
  return g.add(op::Elementwise{"cast", cast(dtype, argument(0, g[id].type.dtype))}, {id});
}

// Whether the node rounds this input to 16 bits. A matmul or convolution rounds its first two inputs, and so
// does an attention, where they are the keys and values.
bool rounds_input(const Node& node, size_t position) {
  return position < 2 && narrow_type_of(arithmetic_of(node.op));
}

// Makes the attention's formulas load this input as `dtype` and widen it to float32.
void read_narrow(op::Attention& attention, size_t input, DType dtype) {
  for (Stage* stage :
       {&attention.query, &attention.bias, &attention.first, &attention.end, &attention.sink}) {
    if (!stage->body.defined()) continue;
    stage->body = rewrite(stage->body, [&](const Expr& node) {
      if (node->op != Op::element || std::cmp_not_equal(node->integer, input)) return node;
      const std::vector<Expr>& args = node->args;
      return cast(DType::float32, element_if(args[0], node->integer, dtype, {args.begin() + 2, args.end()},
                                             cast(dtype, args[1])));
    });
  }
}

struct Readers {
  bool some_round = false;
  bool all_allow = true;
  bool some_add = false;
};

bool is_residual_sum(const Graph& graph, const Node& node) {
  return is_function(node, "add") && node.inputs.size() == 2 &&
         std::ranges::all_of(node.inputs, [&](NodeId input) {
           return graph[input].as<op::Constant>() == nullptr && graph[input].type == node.type;
         });
}

// How `node` reads its input at `position`. `of_node` describes the node's own readers, which a view passes
// on to its input.
Readers as_reader(const Graph& graph, const Node& node, size_t position, Readers of_node) {
  // A slice that only feeds a residual add keeps the tensor in float32, even if a GEMM rounds another slice.
  if (node.as<op::Slice>() != nullptr && of_node.some_add && !of_node.some_round) of_node.all_allow = false;
  if (is_view(node)) return of_node;
  if (rounds_input(node, position)) return {.some_round = true};
  const bool adds = is_residual_sum(graph, node);
  return {.all_allow = adds || node.as<op::Attention>() != nullptr, .some_add = adds};
}

// For each node, a summary of the kernels that read it, directly or through views.
std::vector<Readers> readers_of(const Graph& graph) {
  std::vector<Readers> all(graph.nodes.size());
  for (const Port& output : graph.outputs) all[output.node].all_allow = false;
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    for (size_t position = 0; position < node.inputs.size(); ++position) {
      const Readers own = as_reader(graph, node, position, all[id]);
      Readers& readers = all[node.inputs[position]];
      readers = {readers.some_round || own.some_round, readers.all_allow && own.all_allow,
                 readers.some_add || own.some_add};
    }
  }
  return all;
}

// Whether the node's kernel can round as it stores. A concat cannot, because its inputs' kernels write
// directly into its buffer.
bool takes_an_epilogue(const Node& node) {
  const Kind kind = kind_of(node.op);
  return !node.inputs.empty() && !is_view(node) && kind != Kind::concat && kind != Kind::scatter &&
         kind != Kind::control;
}

}  // namespace

bool narrow_factors(Graph& graph, DType dtype) {
  const std::vector<Readers> readers = readers_of(graph);
  std::map<NodeId, NodeId> narrow;  // Maps each widening cast to the 16-bit node that it reads.
  size_t next = 0;
  return apply_rule(graph, [&](Rewriter& g, const Node& node) -> Replacement {
    const Readers own = readers[next++];
    const auto widened = [&](NodeId id) {
      return narrow.emplace(converted(g, id, DType::float32), id).first->first;
    };
    if (is_view(node))
      return narrow.contains(node.inputs[0]) ? widened(g.add(node.op, {narrow.at(node.inputs[0])}))
                                             : Replacement();
    Operator op = node.op;
    std::vector<NodeId> inputs = node.inputs;
    for (size_t position = 0; position < inputs.size(); ++position) {
      if (!narrow.contains(inputs[position])) continue;
      inputs[position] = narrow.at(inputs[position]);
      if (rounds_input(node, position)) continue;
      if (auto* attention = std::get_if<op::Attention>(&op)) {
        read_narrow(*attention, position, dtype);
      } else {
        // Each residual add gets its own cast, so that the cast can fuse into the add's kernel.
        inputs[position] = converted(g, inputs[position], DType::float32);
      }
    }
    const bool narrows =
        node.type.dtype == DType::float32 && own.some_round && own.all_allow && takes_an_epilogue(node);
    if (!narrows && inputs == node.inputs) return {};
    const NodeId same = g.add(op, inputs);
    return narrows ? widened(converted(g, same, dtype)) : same;
  });
}

}  // namespace hone
