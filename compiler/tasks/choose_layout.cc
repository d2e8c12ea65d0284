#include "compiler/tasks/choose_layout.h"

#include <algorithm>

#include "compiler/tasks/views.h"

namespace hone {
namespace {

using Users = std::vector<std::vector<NodeId>>;

int64_t copies_after(const Graph& graph, const Users& users, NodeId id, const Layout& layout) {
  int64_t copies = 0;
  for (const NodeId user : users[id]) {
    if (user == kOutside) {
      copies += layout.strides == dense_layout(graph[id].type.shape).strides ? 0 : 1;
    } else if (is_view(graph[user])) {
      const std::optional<Layout> view = layout_of_view(graph, user, layout);
      copies += view ? copies_after(graph, users, user, *view) : 1;
    }
  }
  return copies;
}

// The axis order of the first input that is not broadcast, so that a kernel reads and writes in one order.
AxisOrder order_of_inputs(const Shape& shape, const std::vector<Operand>& inputs, bool same_shape) {
  for (const Operand& input : inputs) {
    if (input.constant || input.type.shape.size() != shape.size() ||
        (same_shape && input.type.shape != shape)) {
      continue;
    }
    bool moves_along_all = true;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      moves_along_all = moves_along_all && (shape[axis].is(1) || !input.layout.strides[axis].is(0));
    }
    if (moves_along_all) return memory_order(input.layout);
  }
  return row_major_order(shape.size());
}

}  // namespace

bool is_wanted_in_planes(const Graph& graph, const Users& users, NodeId result) {
  const Shape& shape = graph[result].type.shape;
  return copies_after(graph, users, result, dense_layout(shape)) <
         copies_after(graph, users, result, dense_layout(shape, channels_last_order(shape.size())));
}

Layout choose_layout(const Graph& graph, const Users& users, NodeId result, const Operator& anchor,
                     const std::vector<Operand>& inputs) {
  const Shape& shape = graph[result].type.shape;
  if (std::holds_alternative<op::Conv>(anchor) || std::holds_alternative<op::Pool>(anchor)) {
    if (std::holds_alternative<op::Conv>(anchor) && suits_planes(anchor, inputs[0], inputs[1].type) &&
        is_wanted_in_planes(graph, users, result))
      return dense_layout(shape);
    return dense_layout(shape, channels_last_order(shape.size()));
  }
  const bool is_matmul = kind_of(anchor) == Kind::matmul || kind_of(anchor) == Kind::attention;
  const bool gathers = kind_of(anchor) == Kind::gather || kind_of(anchor) == Kind::scatter;
  std::vector<AxisOrder> orders{row_major_order(shape.size())};
  if (!is_matmul && !gathers) {
    orders.insert(orders.begin(),
                  order_of_inputs(shape, inputs, std::holds_alternative<op::Elementwise>(anchor)));
  }
  for (const NodeId user : users[result]) {
    const auto* transpose = user == kOutside ? nullptr : graph[user].as<op::Transpose>();
    if (transpose != nullptr && (!is_matmul || transpose->permutation.back() == std::ssize(shape) - 1)) {
      orders.push_back(transpose->permutation);
    }
  }
  return dense_layout(shape, std::ranges::min(orders, {}, [&](const AxisOrder& order) {
                        return copies_after(graph, users, result, dense_layout(shape, order));
                      }));
}

}  // namespace hone
