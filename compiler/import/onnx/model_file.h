// An ONNX file as plain structs, so that the operators' import functions need no protobuf classes.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "compiler/import/model_options.h"
#include "compiler/import/narrow_types.h"
#include "support/tensor.h"

namespace hone::onnx_import {

// A tensor whose data is read on demand, so that an unused tensor costs nothing and cannot fail the import.
struct StoredTensor {
  std::function<Tensor()> read;
  const NarrowType* narrow_type = nullptr;
};

struct Body;

// ONNX's ref_attr_name: a node inside a function takes its value from this attribute of the function.
struct AttributeReference {
  std::string name;
};

// std::monostate stands for every attribute type that hone does not read.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                 std::vector<std::string>, StoredTensor, std::shared_ptr<const Body>, AttributeReference>;

struct Operation {
  std::string domain;  // Empty for the default one.
  std::string type;
  std::string name;  // The node's name, or else its first output's.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Declaration {
  std::string name;
  bool is_tensor = true;  // Also true if no type is declared.
  int64_t element_type = 0;
  std::optional<DeclaredShape> shape;
};

// The main graph, a subgraph (such as an If's branch or a Loop's body), or a function's body.
struct Body {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, StoredTensor> initializers;
  std::vector<Operation> operations;
};

struct Function {
  Body body;
  int64_t opset = 0;  // Of the default domain, or 0 if it names none.
  std::set<std::string> attributes;
  std::map<std::string, Attribute> defaults;
};

struct Model {
  int64_t opset = 0;  // Of the default domain.
  Body graph;
  std::map<std::string, Function> functions;       // By domain and name: "com.example.Block".
  std::set<std::filesystem::path> external_files;  // Relative to the model's folder.
  std::map<std::string, std::string> properties;   // This and `metadata` are as in ModelDescription.
  std::map<std::string, std::string> metadata;
};

// Refuses a file that is too large before reading it.
std::string read_model_bytes(const std::filesystem::path& path);

Model parse_model(std::string bytes, const std::filesystem::path& path);

// Converts a TensorProto.DataType. Throws bad_input for a type that hone lacks.
DType dtype_of(int64_t element_type);
// The same for the types of narrow_types.h, which `dtype_of` refuses. Null for any other type.
const NarrowType* narrow_type_of(int64_t element_type);

}  // namespace hone::onnx_import
