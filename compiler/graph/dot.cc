#include "compiler/graph/dot.h"

#include <fmt/format.h>

namespace hone {
namespace {

std::string escaped(const std::string& text) {
  std::string result;
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += static_cast<unsigned char>(letter) < ' ' ? '?' : letter;
  }
  return result;
}

}  // namespace

std::string to_dot(const Graph& graph) {
  std::string text = "digraph model {\n  node [shape=box];\n";
  const auto is_constant = [&](NodeId id) { return graph[id].as<op::Constant>() != nullptr; };
  const auto add_edge = [&](NodeId from, const std::string& to) {
    text += fmt::format("  n{} -> {} [label=\"{}\"];\n", from, to, escaped(to_string(graph[from].type)));
  };
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const Node& node = graph[id];
    if (is_constant(id) && (users[id].empty() || users[id].back() != kOutside)) continue;
    const auto* function = node.as<op::Elementwise>();
    std::string label =
        escaped(function != nullptr ? function->name : to_string(node.op)) + "\\n" + escaped(node.name);
    for (const NodeId input : node.inputs) {
      if (is_constant(input)) {
        label += "\\nconstant " + to_string(graph[input].type);
      } else {
        add_edge(input, fmt::format("n{}", id));
      }
    }
    text += fmt::format("  n{} [label=\"{}\"{}];\n", id, label,
                        node.as<op::Input>() != nullptr ? ", shape=ellipse" : "");
  }
  for (size_t port = 0; port < graph.outputs.size(); ++port) {
    text +=
        fmt::format("  output{} [label=\"{}\", shape=ellipse];\n", port, escaped(graph.outputs[port].name));
    add_edge(graph.outputs[port].node, fmt::format("output{}", port));
  }
  return text + "}\n";
}

}  // namespace hone
