#include "compiler/import/draft.h"

#include <algorithm>
#include <map>

#include "compiler/graph/shapes.h"

namespace hone {

Draft::Draft(GraphWriter& writer)
    : writer_(writer),
      name_(writer.name()),
      first_(static_cast<NodeId>(writer.graph().nodes.size())),
      first_dim_(std::ssize(writer.graph().dims) + std::ssize(writer.graph().found_dims)),
      loops_(writer.facts().iterations.size()),
      assumptions_(writer.facts().assumed.size()),
      unbounded_(writer.refusal().unbounded.size()) {}

Draft::~Draft() {
  writer_.set_name(name_);
  writer_.facts().iterations.resize(loops_);
  writer_.facts().assumed.resize(assumptions_);
  if (is_kept_) return;
  if (!is_cut_out_) writer_.refusal().unbounded.resize(unbounded_);
  std::erase_if(writer_.facts().reads, [&](const RunTimeFacts::Read& read) { return read.setter >= first_; });
  for (Node& node : std::span(writer_.graph().nodes).subspan(first_)) {
    if (is_control(node.op)) node = {op::Input{}, {}, node.type};
  }
}

bool Draft::owns(const Expr& extent) const {
  return std::ranges::any_of(dimensions_in(extent),
                             [&](const Expr& dim) { return dim->integer >= first_dim_; });
}

Value Draft::add_parameter(TensorType type, const Value& like) {
  check_size(type.shape);
  std::vector<Node>& nodes = writer_.graph().nodes;
  nodes.push_back({op::Input{}, {}, std::move(type), name_});
  return Value(writer_, parameters_.emplace_back(nodes.size() - 1)).with_narrow_type(like.narrow_type());
}

CutOut Draft::cut_out(const std::vector<Value>& results) {
  const Graph& outer = writer_.graph();
  std::map<NodeId, NodeId> moved;
  std::vector<NodeId> waiting = ids_of(results);
  waiting.insert(waiting.end(), parameters_.begin(), parameters_.end());
  for (NodeId id = first_; id < std::ssize(outer.nodes); ++id) {
    if (is_control(outer[id].op)) waiting.push_back(id);
  }
  const auto is_captured = [&](NodeId id) {
    return id == writer_.facts().generator || (id < first_ && !writer_.is_constant(id));
  };
  while (!waiting.empty()) {
    const NodeId id = waiting.back();
    waiting.pop_back();
    if (moved.try_emplace(id).second && !is_captured(id))
      std::ranges::copy(outer[id].inputs, std::back_inserter(waiting));
  }

  Graph graph;
  CutOut body;
  for (const NodeId id : parameters_) moved[id] = graph.add_input(name_, outer[id].type);
  for (auto& [id, own] : moved) {
    if (is_captured(id)) {
      own = graph.add_input(outer[id].name, outer[id].type);
      body.captured.push_back(id);
    } else if (outer[id].as<op::Input>() == nullptr) {
      own = static_cast<NodeId>(graph.nodes.size());
      for (NodeId& input : graph.nodes.emplace_back(outer[id]).inputs) input = moved.at(input);
    }
  }
  for (const Value& result : results)
    graph.outputs.push_back({std::to_string(graph.outputs.size()), moved.at(result.id())});
  body.graph = std::make_shared<const Graph>(std::move(graph));
  is_cut_out_ = true;
  return body;
}

}  // namespace hone
