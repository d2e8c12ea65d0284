#include "compiler/tasks/views.h"

namespace hone {

std::optional<Layout> layout_of_view(const Graph& graph, NodeId view, const Layout& input) {
  const Node& node = graph[view];
  const Shape& shape = node.type.shape;
  if (node.as<op::Reshape>() != nullptr)
    return reshape_layout(input, graph[node.inputs[0]].type.shape, shape);

  Layout layout = input;
  if (const auto* transpose = node.as<op::Transpose>()) {
    for (size_t k = 0; k < shape.size(); ++k) layout.strides[k] = input.strides[transpose->permutation[k]];
  } else if (const auto* slice = node.as<op::Slice>()) {
    layout.start = element_count(shape).is(0) ? 0 : position_of(input, slice->starts);
    for (size_t k = 0; k < shape.size(); ++k) {
      layout.strides[k] = shape[k].is(1) ? 0 : input.strides[k] * slice->steps[k];
    }
  } else {
    layout.strides.insert(layout.strides.begin(), shape.size() - input.strides.size(), 0);
  }
  return layout;
}

}  // namespace hone
