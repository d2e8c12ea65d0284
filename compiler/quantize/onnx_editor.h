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

  // Builds the list of nodes anew. `edit` may add nodes before each, and change it.
  void rewrite(const std::function<void(onnx::NodeProto&)>& edit);

  // The name, or a longer one that the model does not have.
  std::string fresh(std::string name);

  void add(onnx::NodeProto node);
  // These give the name of what they add.
  std::string add_node(const char* type, const std::vector<std::string>& inputs, const std::string& name);
  std::string add_tensor(const std::string& name, const Tensor& tensor);
  std::string add_numbers(const std::string& name, DType dtype, const std::vector<int64_t>& shape,
                          const std::vector<double>& numbers);
  // A reduction that keeps the last axis, with the extent 1.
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
