// A product in 16 bits rounds its factors anyway, so the kernel that writes one may as well round it:
//
//   conv(relu(x), w)   becomes   conv(float16(relu(x)), w)
//
// That halves the tensor's traffic, and lets the product copy it straight to shared memory. A residual
// connection that also reads it takes the rounded values. Any other reader keeps it in float32.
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

// A product's factors are its first two inputs, as an attention's keys and values are.
bool rounds_input(const Node& node, size_t position) {
  return position < 2 && narrow_type_of(arithmetic_of(node.op));
}

// Its formulas read this input in the narrow type.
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

// `of_node` are the node's own readers, which count if it is a view.
Readers as_reader(const Graph& graph, const Node& node, size_t position, Readers of_node) {
  // That a product rounds one slice of a tensor is no reason to round another.
  if (node.as<op::Slice>() != nullptr && of_node.some_add && !of_node.some_round) of_node.all_allow = false;
  if (is_view(node)) return of_node;
  if (rounds_input(node, position)) return {.some_round = true};
  const bool adds = is_residual_sum(graph, node);
  return {.all_allow = adds || node.as<op::Attention>() != nullptr, .some_add = adds};
}

// For each node, of the kernels that read it or its views.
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

// Whether its kernel can round as it stores. A concat's parts are written in its place, by other kernels.
bool takes_an_epilogue(const Node& node) {
  const Kind kind = kind_of(node.op);
  return !node.inputs.empty() && !is_view(node) && kind != Kind::concat && kind != Kind::scatter &&
         kind != Kind::control;
}

}  // namespace

bool narrow_factors(Graph& graph, DType dtype) {
  const std::vector<Readers> readers = readers_of(graph);
  std::map<NodeId, NodeId> narrow;  // By the cast that widens each again.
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
        // Each sum gets a cast of its own, which its kernel then takes in.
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
