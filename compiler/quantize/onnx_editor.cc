#include "compiler/quantize/onnx_editor.h"

#include <algorithm>
#include <map>

#include "compiler/import/onnx/tensor_data.h"
#include "support/error.h"
#include "support/version.h"

namespace hone::quantize {
namespace {

void for_each_graph(onnx::GraphProto& graph, const std::function<void(onnx::GraphProto&)>& visit) {
  visit(graph);
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) for_each_graph(*attribute.mutable_g(), visit);
    }
  }
}

void set_data(onnx::TensorProto& proto, const Tensor& tensor) {
  proto.set_raw_data(tensor.bytes().data(), tensor.bytes().size());
}

}  // namespace

OnnxEditor::OnnxEditor(const std::string& bytes) {
  ensure(model_.ParseFromString(bytes), "a model that imported parses");
  for_each_graph(graph(), [&](const onnx::GraphProto& it) {
    for (const auto& node : it.node()) {
      names_.insert(node.output().begin(), node.output().end());
      names_.insert(node.name());
    }
    for (const auto& input : it.input()) names_.insert(input.name());
    for (const auto& tensor : it.initializer()) names_.insert(tensor.name());
  });
}

void OnnxEditor::rewrite(const std::function<void(onnx::NodeProto&)>& edit) {
  google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
  nodes.Swap(graph().mutable_node());
  for (onnx::NodeProto& node : nodes) {
    if (node.output_size() > 0) edit(node);
    add(std::move(node));
  }
}

void OnnxEditor::add(onnx::NodeProto node) { *graph().add_node() = std::move(node); }

std::string OnnxEditor::fresh(std::string name) {
  while (!names_.insert(name).second) name += "_";
  return name;
}

std::string OnnxEditor::add_tensor(const std::string& name, const Tensor& tensor) {
  static const std::map<DType, int> kNumbers{{DType::float32, onnx::TensorProto::FLOAT},
                                             {DType::uint8, onnx::TensorProto::UINT8},
                                             {DType::int8, onnx::TensorProto::INT8},
                                             {DType::int32, onnx::TensorProto::INT32},
                                             {DType::int64, onnx::TensorProto::INT64}};
  onnx::TensorProto& proto = *graph().add_initializer();
  proto.set_name(fresh(name));
  proto.set_data_type(kNumbers.at(tensor.dtype()));
  proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
  set_data(proto, tensor);
  return proto.name();
}

std::string OnnxEditor::add_numbers(const std::string& name, DType dtype, const std::vector<int64_t>& shape,
                                    const std::vector<double>& numbers) {
  Tensor tensor(dtype, shape);
  for (size_t i = 0; i < numbers.size(); ++i) tensor.set_real(static_cast<int64_t>(i), numbers[i]);
  return add_tensor(name, tensor);
}

std::string OnnxEditor::add_node(const char* type, const std::vector<std::string>& inputs,
                                 const std::string& name) {
  onnx::NodeProto& node = *graph().add_node();
  node.set_op_type(type);
  for (const std::string& input : inputs) node.add_input(input);
  node.add_output(fresh(name));
  node.set_name(node.output(0));
  return node.output(0);
}

onnx::AttributeProto& OnnxEditor::add_attribute(const char* name, onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *graph().mutable_node()->rbegin()->add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

void OnnxEditor::set_attribute(const char* name, int64_t value) {
  add_attribute(name, onnx::AttributeProto::INT).set_i(value);
}

std::string OnnxEditor::add_row_reduction(const char* type, const std::string& input,
                                          const std::string& name) {
  constexpr int64_t kOpsetOfAxesAsInput = 18;
  const bool takes_input = std::ranges::any_of(model_.opset_import(), [](const onnx::OperatorSetIdProto& it) {
    return (it.domain().empty() || it.domain() == "ai.onnx") && it.version() >= kOpsetOfAxesAsInput;
  });
  if (takes_input) return add_node(type, {input, add_numbers(name + "_axes", DType::int64, {1}, {-1})}, name);
  std::string result = add_node(type, {input}, name);
  add_attribute("axes", onnx::AttributeProto::INTS).add_ints(-1);
  return result;
}

void OnnxEditor::drop_unused() {
  for (int before = -1; before != graph().node_size();) {
    before = graph().node_size();
    std::set<std::string> used;
    for_each_graph(graph(), [&](const onnx::GraphProto& it) {
      for (const auto& node : it.node()) used.insert(node.input().begin(), node.input().end());
      for (const auto& output : it.output()) used.insert(output.name());
    });
    const auto erase = [](auto& list, const auto& goes) {
      list.erase(std::remove_if(list.begin(), list.end(), goes), list.end());
    };
    erase(*graph().mutable_node(), [&](const onnx::NodeProto& node) {
      return std::ranges::none_of(node.output(),
                                  [&](const std::string& name) { return used.contains(name); });
    });
    std::set<std::string> dropped;
    erase(*graph().mutable_initializer(),
          [&](const auto& it) { return !used.contains(it.name()) && dropped.insert(it.name()).second; });
    erase(*graph().mutable_input(), [&](const auto& it) { return dropped.contains(it.name()); });
    erase(*graph().mutable_value_info(), [&](const auto& it) { return !used.contains(it.name()); });
  }
}

void OnnxEditor::take_in_weights(const std::filesystem::path& path) {
  const auto take_in = [&](onnx::TensorProto& tensor) {
    if (!onnx_import::external_file(tensor)) return;
    set_data(tensor, onnx_import::read_tensor(tensor, path));
    tensor.clear_external_data();
    tensor.clear_data_location();
  };
  for_each_graph(graph(), [&](onnx::GraphProto& it) {
    std::ranges::for_each(*it.mutable_initializer(), take_in);
    for (onnx::NodeProto& node : *it.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_t()) take_in(*attribute.mutable_t());
      }
    }
  });
}

std::string OnnxEditor::finish(std::string_view producer) {
  // Before version 4, every initializer had to be an input too.
  model_.set_ir_version(std::max<int64_t>(model_.ir_version(), 4));
  model_.set_producer_name(std::string(producer));
  model_.set_producer_version(std::string(version()));
  if (model_.ByteSizeLong() > INT32_MAX)
    throw bad_input("the quantised model would not fit in one ONNX file of 2 GB");
  return model_.SerializeAsString();
}

}  // namespace hone::quantize
