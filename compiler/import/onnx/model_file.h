// An ONNX file as plain values. Only this and tensor_data.h see the protobuf classes.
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

// Reads a tensor's data when it is called, so that a tensor that nothing uses can cost nothing and fail
// nothing.
struct StoredTensor {
  std::function<Tensor()> read;
  const NarrowType* narrow_type = nullptr;
};

struct Body;

// A function's attribute, named by a node inside it.
struct AttributeReference {
  std::string name;
};

// The first alternative stands for every kind that hone does not read.
using Attribute =
    std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                 std::vector<std::string>, StoredTensor, std::shared_ptr<const Body>, AttributeReference>;

struct Operation {
  std::string domain;  // Empty for the default one.
  std::string type;
  std::string name;  // Its own, or else its first output's.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, Attribute> attributes;
};

struct Declaration {
  std::string name;
  bool is_tensor = true;  // Unless it is declared as something else.
  int64_t element_type = 0;
  std::optional<DeclaredShape> shape;
};

// A graph, a branch of an If, or a function.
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
  std::map<std::string, std::string> properties;   // These two as in a ModelDescription.
  std::map<std::string, std::string> metadata;
};

// Refuses a file that is too large before reading it.
std::string read_model_bytes(const std::filesystem::path& path);

Model parse_model(std::string bytes, const std::filesystem::path& path);

// From ONNX's number for an element type. One that hone lacks is bad input.
DType dtype_of(int64_t element_type);
// Null unless it is one of narrow_types.h, which `dtype_of` refuses.
const NarrowType* narrow_type_of(int64_t element_type);

}  // namespace hone::onnx_import
