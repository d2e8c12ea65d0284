// A backward sweep marks each node whose readers all need only the last index of one axis, and which can
// compute that from the last index of its operands. A forward sweep shrinks that axis of the marked nodes to
// 1. So the slice after a decoder's logits moves up to its last attention, and the later layers multiply one
// row:
//
//   last(matmul(norm(x), w))   becomes   matmul(norm(last(x)), w)
#include <algorithm>
#include <utility>

#include "compiler/graph/graph.h"
#include "compiler/passes/passes.h"

namespace hone {
namespace {

// Special values of an axis: the whole tensor is needed, or no reader has been seen yet.
constexpr int64_t kAll = -1;
constexpr int64_t kUnread = -2;

op::Slice last_along(const Shape& shape, int64_t axis) {
  op::Slice slice{Shape(shape.size(), 0), std::vector<int64_t>(shape.size(), 1), shape};
  slice.starts[axis] = shape[axis] - 1;
  slice.shape[axis] = 1;
  return slice;
}

// If the node only slices out the last index of one dynamic axis, that axis. Otherwise kAll.
int64_t sliced_axis(const Graph& graph, const Node& node) {
  if (node.as<op::Slice>() == nullptr) return kAll;
  const Shape& shape = graph[node.inputs[0]].type.shape;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (!shape[axis].as_integer() && *node.as<op::Slice>() == last_along(shape, axis)) return axis;
  }
  return kAll;
}

// For each operand, the axis that corresponds to the result's `axis`, or kAll if the whole operand is needed.
// Empty if the node mixes positions along `axis`.
std::vector<int64_t> operand_axes(const Graph& graph, const Node& node, int64_t axis) {
  const Shape& shape = node.type.shape;
  const int64_t from_end = std::ssize(shape) - axis;
  std::vector<int64_t> axes;
  for (const NodeId input : node.inputs) {
    const Shape& own = graph[input].type.shape;
    const int64_t same = std::ssize(own) - from_end;
    axes.push_back(same >= 0 && own[same] == shape[axis] ? same : kAll);
  }
  if (const auto* transpose = node.as<op::Transpose>()) return {transpose->permutation[axis]};
  if (node.as<op::Reshape>() != nullptr) {
    const Shape& own = graph[node.inputs[0]].type.shape;
    const auto same = std::ranges::find(own, shape[axis]);
    if (same == own.end() ||
        element_count({own.begin(), same}) != element_count({shape.begin(), shape.begin() + axis}))
      return {};
    return {same - own.begin()};
  }
  const auto* matmul = node.as<op::MatMul>();
  const auto* reduce = node.as<op::Reduce>();
  const auto* norm = node.as<op::LayerNorm>();
  const bool by_weights =
      node.as<op::BlockMatMul>() != nullptr ||
      (matmul != nullptr && !matmul->transpose_a && graph[node.inputs[1]].type.shape.size() == 2);
  if (by_weights) std::fill(axes.begin() + 1, axes.end(), kAll);
  const bool keeps_apart = node.as<op::Elementwise>() != nullptr || (by_weights && from_end > 1) ||
                           (reduce != nullptr && std::ranges::count(reduce->axes, axis) == 0) ||
                           (norm != nullptr && axis < norm->axis);
  return keeps_apart ? axes : std::vector<int64_t>();
}

// Appends the slice to this result of both branches. Each branch moves it further up when it is optimised.
void slice_in_branches(op::If& branches, int64_t result, int64_t axis) {
  for (auto* body : {&branches.then, &branches.otherwise}) {
    Graph own = **body;
    NodeId& output = own.outputs[result].node;
    output = own.add(last_along(own[output].type.shape, axis), {output}, own[output].name);
    *body = std::make_shared<const Graph>(std::move(own));
  }
  branches.results.types[result].shape[axis] = 1;
}

// For each node, the axis of which only the last index is needed, or kAll.
std::vector<int64_t> find_cuts(const Graph& graph) {
  std::vector<int64_t> cuts(graph.nodes.size(), kUnread);
  for (const Port& output : graph.outputs) cuts[output.node] = kAll;
  for (size_t id = cuts.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    const bool is_of_branches =
        node.as<op::Result>() != nullptr && graph[node.inputs[0]].as<op::If>() != nullptr;
    std::vector<int64_t> axes = cuts[id] >= 0 ? operand_axes(graph, node, cuts[id]) : std::vector<int64_t>();
    if (axes.empty()) {
      if (!is_of_branches || cuts[id] < 0) cuts[id] = kAll;
      axes.assign(node.inputs.size(), sliced_axis(graph, node));
    }
    for (size_t k = 0; k < axes.size(); ++k) {
      int64_t& cut = cuts[node.inputs[k]];
      cut = cut == kUnread || cut == axes[k] ? axes[k] : kAll;
    }
  }
  return cuts;
}

}  // namespace

bool raise_last_position(Graph& graph) {
  const std::vector<int64_t> cuts = find_cuts(graph);
  if (std::ranges::all_of(cuts, [](int64_t axis) { return axis < 0; })) return false;
  Graph cut;
  std::vector<NodeId> moved;
  for (Node node : graph.nodes) {
    const int64_t axis = cuts[moved.size()];
    if (axis < 0 && sliced_axis(graph, node) >= 0 && cuts[node.inputs[0]] >= 0) {
      moved.push_back(moved[node.inputs[0]]);
      continue;
    }
    const std::vector<int64_t> axes = axis >= 0 ? operand_axes(graph, node, axis) : std::vector<int64_t>();
    for (size_t k = 0; k < node.inputs.size(); ++k) {
      const NodeId input = std::exchange(node.inputs[k], moved[node.inputs[k]]);
      if (!axes.empty() && axes[k] >= 0 && cuts[input] < 0)
        node.inputs[k] = cut.add(last_along(graph[input].type.shape, axes[k]), {moved[input]}, node.name);
    }
    if (axis >= 0) node.type.shape[axis] = 1;
    if (auto* reshape = std::get_if<op::Reshape>(&node.op)) reshape->shape = node.type.shape;
    if (auto* result = std::get_if<op::Result>(&node.op); result != nullptr && axis >= 0) {
      result->type = node.type;
      slice_in_branches(std::get<op::If>(cut.nodes[node.inputs[0]].op), result->index, axis);
    }
    moved.push_back(static_cast<NodeId>(cut.nodes.size()));
    cut.nodes.push_back(std::move(node));
  }
  graph.nodes = std::move(cut.nodes);
  for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs}) {
    for (Port& port : *ports) port.node = moved[port.node];
  }
  return true;
}

}  // namespace hone
