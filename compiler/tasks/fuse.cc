// Groups are found in two sweeps. Forward, each node that is not elementwise anchors one, and takes the
// elementwise nodes after it as its epilogue. Backward, each elementwise node that is left joins the group of
// its users, or else anchors its own. So in relu(conv(x, w) + sigmoid(y)) the first sweep gives the
// convolution the sum and the relu, and the second gives it the sigmoid.
#include "compiler/tasks/fuse.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/node_kinds.h"
#include "compiler/graph/shapes.h"
#include "compiler/tasks/views.h"

namespace hone {
namespace {

// Keeps a kernel's code, and the registers that its operands take, within reason.
constexpr size_t kMaxMembers = 24;

// Whether the node uses a function, such as exp or pow, that each target approximates in its own way. A
// discontinuous node (`has_jumps`) is not fused after such a function, nor after a float sum, whose last bits
// depend on the schedule: correct candidates would then differ widely from the reference.
bool is_approximate(const Node& node) {
  bool found = false;
  if (const auto* function = node.as<op::Elementwise>())
    visit(function->formula,
          [&](const Expr& it) { found = found || (it->op >= Op::exp && it->op <= Op::pow); });
  return found;
}

class Grouper {
 public:
  explicit Grouper(const Graph& graph)
      : graph_(graph), users_(users_of(graph)), group_of_(graph.nodes.size(), kNone) {}

  std::vector<Group> run() {
    const auto count = static_cast<NodeId>(graph_.nodes.size());
    for (NodeId id = 0; id < count; ++id) {
      const Node& node = graph_[id];
      const bool given = node.as<op::Input>() != nullptr || node.as<op::Constant>() != nullptr ||
                         node.as<op::Result>() != nullptr;
      if (!given && !is_view(node) && !is_elementwise(id)) start_group(id, grow_epilogue(id));
    }
    for (NodeId id = count; id-- > 0;) {
      if (is_elementwise(id) && group_of_[id] == kNone && !join_users(id)) start_group(id, {id});
    }
    for (Group& group : groups_) std::ranges::sort(group.members);
    std::ranges::sort(groups_, {}, [](const Group& group) { return group.members.back(); });
    return std::move(groups_);
  }

 private:
  static constexpr int64_t kNone = -1;

  bool is_elementwise(NodeId id) const {
    return id != kOutside && graph_[id].as<op::Elementwise>() != nullptr;
  }

  bool fits(NodeId id, NodeId anchor) const {
    // A scatter takes no epilogue. Attention takes one only on a GPU, where its arithmetic is not `plain`.
    const auto* attention = graph_[anchor].as<op::Attention>();
    if (graph_[anchor].as<op::Scatter>() != nullptr ||
        (attention != nullptr && attention->arithmetic == op::Arithmetic::plain))
      return false;
    if (!is_elementwise(id) || group_of_[id] != kNone || graph_[id].type.shape != graph_[anchor].type.shape) {
      return false;
    }
    return is_elementwise(anchor) || !is_float(graph_[anchor].type.dtype) || !has_jumps(graph_[id]);
  }

  bool jumps_after_approximation(NodeId earlier, NodeId later) const {
    return is_approximate(graph_[earlier]) && is_elementwise(later) && has_jumps(graph_[later]);
  }

  bool may_follow(NodeId id, const std::vector<NodeId>& members) const {
    return std::ranges::none_of(members,
                                [&](NodeId member) { return jumps_after_approximation(member, id); });
  }

  bool may_precede(NodeId id, const std::vector<NodeId>& members) const {
    return std::ranges::none_of(members,
                                [&](NodeId member) { return jumps_after_approximation(id, member); });
  }

  void start_group(NodeId anchor, std::vector<NodeId> members) {
    for (const NodeId member : members) group_of_[member] = std::ssize(groups_);
    groups_.push_back({anchor, std::move(members)});
  }

  // Collects the anchor's elementwise descendants in graph order. Keeps the longest prefix in which only the
  // last member's value is used outside the group.
  std::vector<NodeId> grow_epilogue(NodeId anchor) const {
    std::vector<NodeId> members{anchor};
    std::set<NodeId> waiting(users_[anchor].begin(), users_[anchor].end());
    size_t kept = 1;
    while (!waiting.empty() && fits(*waiting.begin(), anchor) && may_follow(*waiting.begin(), members) &&
           members.size() < kMaxMembers) {
      members.push_back(waiting.extract(waiting.begin()).value());
      if (waiting.empty()) kept = members.size();
      waiting.insert(users_[members.back()].begin(), users_[members.back()].end());
    }
    members.resize(kept);
    return members;
  }

  // A node whose only users are elementwise members of one group is computed there.
  bool join_users(NodeId id) {
    const std::vector<NodeId>& users = users_[id];
    if (users.empty() || !std::ranges::all_of(users, [&](NodeId user) {
          return is_elementwise(user) && group_of_[user] == group_of_[users[0]];
        })) {
      return false;
    }
    Group& group = groups_[group_of_[users[0]]];
    if (!fits(id, group.anchor) || !may_precede(id, group.members) || group.members.size() >= kMaxMembers)
      return false;
    group.members.push_back(id);
    group_of_[id] = group_of_[users[0]];
    return true;
  }

  const Graph& graph_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<int64_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Group> find_groups(const Graph& graph) { return Grouper(graph).run(); }

Fused fuse(const Graph& graph, const Group& group) {
  const Node& anchor = graph[group.anchor];
  const bool has_stages = anchor.as<op::Elementwise>() == nullptr;
  Fused fused;
  if (has_stages) fused.inputs = anchor.inputs;
  // A schedule may pack the anchor's operands, so the epilogue gets operands of its own.
  const auto anchor_inputs = std::ssize(fused.inputs);
  const auto number_of = [&](NodeId input) {
    return std::find(fused.inputs.begin() + anchor_inputs, fused.inputs.end(), input) - fused.inputs.begin();
  };
  for (const NodeId member : group.members) {
    if (has_stages && member == group.anchor) continue;
    for (const NodeId input : graph[member].inputs) {
      const bool inside = std::ranges::binary_search(group.members, input);
      if (!inside && number_of(input) == std::ssize(fused.inputs)) fused.inputs.push_back(input);
    }
  }
  Definition& definition = fused.definition;
  for (const NodeId input : fused.inputs) definition.inputs.push_back(graph[input].type);
  if (has_stages) {
    for (Stage stage : graph.definition_of(group.anchor).stages) {
      stage.body = renumber_tensors(stage.body, [&](int64_t tensor) {
        return tensor < anchor_inputs ? tensor : tensor + std::ssize(fused.inputs) - anchor_inputs;
      });
      definition.add(std::move(stage));
    }
    if (group.members.size() == 1) return fused;
  }

  definition.add(map_stage(anchor.type.shape, [&](const Indices& i) {
    std::map<NodeId, Expr> values;
    if (has_stages && definition.result().reduction == Reduction::none) {
      values[group.anchor] = substitute(definition.result().body, definition.result().axes, i);
      definition.stages.pop_back();
    } else if (has_stages) {
      values[group.anchor] =
          definition.at(std::ssize(definition.inputs) + std::ssize(definition.stages) - 1, i);
    }
    for (const NodeId member : group.members) {
      if (values.contains(member)) continue;
      std::vector<Expr> operands;
      for (const NodeId input : graph[member].inputs) {
        operands.push_back(
            values.contains(input)
                ? values[input]
                : definition.at(number_of(input), broadcast_indices(i, graph[input].type.shape)));
      }
      values[member] = apply_formula(*graph[member].as<op::Elementwise>(), operands);
    }
    return values[group.members.back()];
  }));
  return fused;
}

}  // namespace hone
