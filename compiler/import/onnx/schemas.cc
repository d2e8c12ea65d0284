#include "compiler/import/onnx/schemas.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "compiler/import/onnx/operator_table.h"
#include "support/text.h"

namespace hone {

std::string_view onnx_schemas();  // schemas.txt, embedded by CMakeLists.txt.

namespace onnx_import {
namespace {

// In the order of Attribute's alternatives. The first, std::monostate, stands for both sparse_tensor and
// type_proto, neither of which hone reads.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"sparse_tensor", "int", "float", "string", "ints", "floats", "strings", "tensor", "graph"});

struct AttributeSchema {
  std::string type;
  bool is_required = false;
};

struct Count {
  size_t least = 0;
  size_t most = 0;
};

struct Schema {
  Count inputs;
  Count outputs;
  std::map<std::string, AttributeSchema> attributes;
};

// One operator's schemas, by the first opset of each.
using History = std::map<int64_t, Schema>;

Count parse_count(const std::string& text) {
  const std::vector<std::string> ends = split(text, "..");
  return {ends[0].empty() ? 0 : std::stoul(ends[0]), ends[1].empty() ? SIZE_MAX : std::stoul(ends[1])};
}

std::map<std::string, History> parse_schemas() {
  std::map<std::string, History> histories;
  for (const std::string& line : split(onnx_schemas(), "\n")) {
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string> words = split(line, " ");
    Schema& schema = histories[words[0]][std::stoll(words[1])];
    schema = {parse_count(words[2]), parse_count(words[3]), {}};
    for (size_t k = 4; k < words.size(); ++k) {
      const std::vector<std::string> parts = split(words[k], ":");
      schema.attributes[parts[0]] = {replace_all(parts[1], "!", ""), parts[1].ends_with('!')};
    }
  }
  return histories;
}

// Trailing empty names are omitted optional inputs or outputs, so they do not count against the maximum.
void check_count(const std::vector<std::string>& names, Count allowed, const char* noun, int64_t opset) {
  size_t count = names.size();
  while (count > allowed.most && names[count - 1].empty()) --count;
  if (count >= allowed.least && count <= allowed.most) return;
  const bool has_too_many = count > allowed.most;
  throw bad_input(fmt::format("it has {}, and in opset {} takes at {} {}",
                              counted(static_cast<int64_t>(count), noun), opset,
                              has_too_many ? "most" : "least", has_too_many ? allowed.most : allowed.least));
}

Error unknown_attribute(const std::string& name, const History& history, const Schema& schema,
                        int64_t opset) {
  const auto has_it = [&](const auto& entry) { return entry.second.attributes.contains(name); };
  if (const auto first = std::ranges::find_if(history, has_it); first != history.end()) {
    const auto end = std::find_if_not(first, history.end(), has_it);
    return bad_input(fmt::format("its attribute {} belongs to opsets {} to {}, and the model's is {}", name,
                                 first->first, end == history.end() ? kNewestOpset : end->first - 1, opset));
  }
  std::vector<std::string> known;
  for (const auto& attribute : schema.attributes) known.push_back(attribute.first);
  return bad_input("the operator has no attribute " + name + suggestion_for(name, known));
}

void check_type(const std::string& name, const Attribute& value, const std::string& type) {
  const std::string_view stored = type == "flag"         ? std::string_view("int")
                                  : type == "type_proto" ? kTypeNames[0]
                                                         : type;
  if (kTypeNames.at(value.index()) != stored)
    throw bad_input(fmt::format("its attribute {} has the wrong type; it must be {}", name, stored));
  if (type == "flag" && std::get<int64_t>(value) != 0 && std::get<int64_t>(value) != 1)
    throw bad_input(fmt::format("its attribute {} must be 0 or 1, not {}", name, std::get<int64_t>(value)));
}

}  // namespace

void check_schema(const std::string& type, const Operation& operation, int64_t opset) {
  static const std::map<std::string, History> kHistories = parse_schemas();
  const History& history = kHistories.at(type);
  if (opset < history.begin()->first) {
    throw bad_input(
        fmt::format("the operator came with opset {}, and the model's is {}", history.begin()->first, opset));
  }
  const Schema& schema = std::prev(history.upper_bound(opset))->second;
  for (const auto& [name, value] : operation.attributes) {
    // ONNX reserves attribute names that start with two underscores for tools.
    if (name.starts_with("__")) continue;
    if (!schema.attributes.contains(name)) throw unknown_attribute(name, history, schema, opset);
    check_type(name, value, schema.attributes.at(name).type);
  }
  check_count(operation.inputs, schema.inputs, "input", opset);
  check_count(operation.outputs, schema.outputs, "output", opset);
  for (const auto& [name, attribute] : schema.attributes) {
    if (attribute.is_required && !operation.attributes.contains(name))
      throw bad_input("it lacks the attribute " + name);
  }
}

}  // namespace onnx_import
}  // namespace hone
