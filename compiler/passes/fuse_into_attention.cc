// An attention's query and bias are formulas that read tensors. Each read is replaced by the formula of the
// tensor's producer, recursively, for as long as that saves memory or a kernel. So the mask `where(key <=
// query, 0, -inf)` becomes a comparison of two indices, and a query's rotary embedding becomes two
// multiplications and an add.
#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/node_kinds.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/view_indices.h"

namespace hone {
namespace {

// The most nodes to inline into one formula. A formula may read a node twice, so without a limit it could
// double in size at each level.
constexpr int kMostNodes = 64;

bool is_costly(const Expr& body) {
  bool found = false;
  visit(body, [&](const Expr& node) { found = found || (node->op >= Op::exp && node->op <= Op::pow); });
  return found;
}

// Whether the node is a matmul or closely follows one, and so costs nothing in the matmul's epilogue.
bool follows_product(const Rewriter& g, const Node& node, int steps = 4) {
  if (kind_of(node.op) == Kind::matmul) return true;
  return steps > 0 && node.as<op::Elementwise>() != nullptr &&
         std::ranges::any_of(node.inputs,
                             [&](NodeId input) { return follows_product(g, g[input], steps - 1); });
}

class Inliner {
 public:
  using Wanted = std::function<bool(const Node&)>;

  Inliner(const Rewriter& g, const Node& attention)
      : g_(g), before_(attention.inputs), inputs_(before_.begin(), before_.begin() + 2) {}

  const std::vector<NodeId>& inputs() const { return inputs_; }

  void expand(Stage& stage, Wanted wanted) {
    if (!stage.body.defined()) return;
    wanted_ = std::move(wanted);
    nodes_left_ = kMostNodes;
    stage.body = value_of(stage, before_, stage.axes, boolean(true));
  }

 private:
  // The stage's formula at the indices `at`, with its reads inlined. The indices are valid only where `guard`
  // holds.
  Expr value_of(const Stage& stage, const std::vector<NodeId>& operands, const Indices& at,
                const Expr& guard) {
    return rewrite(stage.body, [&](const Expr& node) {
      if (const auto axis = std::ranges::find(stage.axes, node);
          node->op == Op::variable && axis != stage.axes.end())
        return at[axis - stage.axes.begin()];
      if (node->op == Op::require)
        return require(static_cast<Requirement>(node->integer), !guard || node->args[0], node->args[1]);
      if (node->op != Op::element) return node;
      const Expr& valid = node->args[0];
      return select(valid,
                    read(operands[node->integer], {node->args.begin() + 2, node->args.end()}, guard && valid),
                    node->args[1]);
    });
  }

  Expr read(NodeId id, const Indices& at, const Expr& guard) {
    const Node& node = g_[id];
    if (const std::optional<Indices> behind = indices_behind(g_, node, at))
      return read(node.inputs[0], *behind, guard);
    const Kind kind = kind_of(node.op);
    const bool moves =
        kind == Kind::elementwise || kind == Kind::concat || kind == Kind::compute || kind == Kind::gather;
    if (moves && nodes_left_ > 0 && wanted_(node)) {
      std::vector<TensorType> types;
      for (const NodeId input : node.inputs) types.push_back(g_[input].type);
      const Definition definition = define(node.op, types);
      const Stage& stage = definition.result();
      if (definition.stages.size() == 1 && stage.reduction == Reduction::none && !is_costly(stage.body)) {
        --nodes_left_;
        return value_of(stage, node.inputs, at, guard);
      }
    }
    const auto known = std::find(inputs_.begin() + 2, inputs_.end(), id) - inputs_.begin();
    if (known == std::ssize(inputs_)) inputs_.push_back(id);
    return element_if(guard, known, node.type.dtype, at, integer(0, {node.type.dtype}));
  }

  const Rewriter& g_;
  std::vector<NodeId> before_;
  std::vector<NodeId> inputs_;
  Wanted wanted_;
  int nodes_left_ = 0;
};

Replacement fuse(Rewriter& g, const Node& node) {
  if (node.as<op::Attention>() == nullptr) return {};
  op::Attention op = *node.as<op::Attention>();
  Inliner inliner(g, node);
  // Only nodes of about the queries' size are inlined. Smaller nodes are shared by several heads, and larger
  // ones also produce the keys.
  const int64_t queries = element_count(op.query.type.shape)->range.max;
  inliner.expand(op.query, [&](const Node& it) {
    const int64_t count = element_count(it.type.shape)->range.max;
    return count <= queries && 2 * count >= queries && kind_of(it.op) != Kind::gather &&
           !follows_product(g, it);
  });
  inliner.expand(op.bias, [](const Node& it) {
    return it.inputs.empty() ||
           std::ranges::count_if(it.type.shape, [](const Expr& extent) { return !extent.as_integer(); }) > 1;
  });
  for (Stage* stage : {&op.first, &op.end, &op.sink})
    inliner.expand(*stage, [](const Node&) { return false; });
  return g.add(op, inliner.inputs());
}

}  // namespace

bool fuse_into_attention(Graph& graph) { return apply_rule(graph, fuse); }

}  // namespace hone
