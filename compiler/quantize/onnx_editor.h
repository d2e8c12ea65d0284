// Inside this folder: adding nodes and constants to an ONNX file.
#pragma once

#include <onnx/onnx-ml.pb.h>

#include <filesystem>
#include <functional>
#include <set>

#include "support/tensor.h"

namespace hone::quantize {

class OnnxEditor {
 public:
  explicit OnnxEditor(const std::string& bytes);

  // Rebuilds the list of nodes. `edit` is called for each node, and may change it and add nodes before it.
  void rewrite(const std::function<void(onnx::NodeProto&)>& edit);

  // Reserves a unique name: `name`, with underscores appended if the model already has it.
  std::string fresh(std::string name);

  void add(onnx::NodeProto node);
  // These return the name of the tensor that they add.
  std::string add_node(const char* type, const std::vector<std::string>& inputs, const std::string& name);
  std::string add_tensor(const std::string& name, const Tensor& tensor);
  std::string add_numbers(const std::string& name, DType dtype, const std::vector<int64_t>& shape,
                          const std::vector<double>& numbers);
  // A reduction over the last axis, which it keeps with an extent of 1.
  std::string add_row_reduction(const char* type, const std::string& input, const std::string& name);
  // Sets an attribute of the node that was added last.
  void set_attribute(const char* name, int64_t value);

  void drop_unused();
  void take_in_weights(const std::filesystem::path& path);
  std::string finish(std::string_view producer);

 private:
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }
  onnx::AttributeProto& add_attribute(const char* name, onnx::AttributeProto::AttributeType type);

  onnx::ModelProto model_;
  std::set<std::string> names_;
};

}  // namespace hone::quantize
