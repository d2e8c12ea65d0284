#include "compiler/quantize/qdq_writer.h"

#include <onnx/onnx-ml.pb.h>

#include <algorithm>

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

class Writer {
 public:
  Writer(const std::string& bytes, const Facts& facts, const Scales& scales)
      : facts_(facts), scales_(scales) {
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

  // Builds the list of nodes anew. `edit` may add nodes before each, and change it.
  void rewrite(const std::function<void(onnx::NodeProto&)>& edit) {
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph().mutable_node());
    for (onnx::NodeProto& node : nodes) {
      if (node.output_size() > 0) edit(node);
      add(std::move(node));
    }
  }

  void add(onnx::NodeProto node) { *graph().add_node() = std::move(node); }

  std::string fresh(std::string name) {
    while (!names_.insert(name).second) name += "_";
    return name;
  }

  // The name of its quantised and dequantised form.
  std::string round_trip(const std::string& activation) {
    if (round_trips_.contains(activation)) return round_trips_.at(activation);
    const Quantization& parameters = scales_.of_activations.at(activation);
    const std::string scale = add_numbers(activation + "_scale", DType::float32, {}, {parameters.scale});
    const std::string zero_point = add_numbers(activation + "_zero_point", DType::uint8, {},
                                               {static_cast<double>(parameters.zero_point)});
    const std::string bytes =
        add_node("QuantizeLinear", {activation, scale, zero_point}, activation + "_quantized");
    return round_trips_[activation] =
               add_node("DequantizeLinear", {bytes, scale, zero_point}, activation + "_dequantized");
  }

  void quantize_layer(const Operation& layer, onnx::NodeProto& node) {
    const auto [weights, bias] = quantize_constants(layer, facts_, scales_);
    node.set_input(0, round_trip(layer.inputs[0]));
    node.set_input(1, add_quantized(layer.inputs[1], weights));
    if (layer.type == "MatMul" && scales_.drifts.contains(&layer))
      subtract_after(node, scales_.drifts.at(&layer));
    if (!bias) return;
    if (node.input_size() == 2) node.add_input();
    node.set_input(2, add_quantized(node.output(0) + "_bias", *bias));
  }

  void drop_unused() {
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
      const auto is_unused = [&](const auto& it) {
        return facts_.constants.contains(it.name()) && !used.contains(it.name());
      };
      erase(*graph().mutable_node(), [&](const onnx::NodeProto& node) {
        return std::ranges::none_of(node.output(),
                                    [&](const std::string& name) { return used.contains(name); });
      });
      std::set<std::string> dropped;
      erase(*graph().mutable_initializer(),
            [&](const auto& it) { return !used.contains(it.name()) && dropped.insert(it.name()).second; });
      erase(*graph().mutable_input(), [&](const auto& it) { return dropped.contains(it.name()); });
      erase(*graph().mutable_value_info(), is_unused);
    }
  }

  void take_in_weights(const std::filesystem::path& path) {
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

  std::string finish() {
    // Before version 4, every initializer had to be an input too.
    model_.set_ir_version(std::max<int64_t>(model_.ir_version(), 4));
    model_.set_producer_name(std::string(kProducer));
    model_.set_producer_version(std::string(version()));
    if (model_.ByteSizeLong() > INT32_MAX)
      throw bad_input("the quantised model would not fit in one ONNX file of 2 GB");
    return model_.SerializeAsString();
  }

 private:
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }

  // The product goes in under a new name, and the node becomes the subtraction.
  void subtract_after(onnx::NodeProto& node, const std::vector<double>& drift) {
    const std::string product =
        add_node("MatMul", {node.input(0), node.input(1)}, node.output(0) + "_product");
    node.set_op_type("Sub");
    node.set_input(0, product);
    node.set_input(1, add_numbers(node.output(0) + "_drift", DType::float32, {std::ssize(drift)}, drift));
  }

  std::string add_tensor(const std::string& name, const Tensor& tensor) {
    static const std::map<DType, int> kNumbers{{DType::float32, onnx::TensorProto::FLOAT},
                                               {DType::uint8, onnx::TensorProto::UINT8},
                                               {DType::int8, onnx::TensorProto::INT8},
                                               {DType::int32, onnx::TensorProto::INT32}};
    onnx::TensorProto& proto = *graph().add_initializer();
    proto.set_name(fresh(name));
    proto.set_data_type(kNumbers.at(tensor.dtype()));
    proto.mutable_dims()->Add(tensor.shape().begin(), tensor.shape().end());
    set_data(proto, tensor);
    return proto.name();
  }

  std::string add_numbers(const std::string& name, DType dtype, const std::vector<int64_t>& shape,
                          const std::vector<double>& numbers) {
    Tensor tensor(dtype, shape);
    for (size_t i = 0; i < numbers.size(); ++i) tensor.set_real(static_cast<int64_t>(i), numbers[i]);
    return add_tensor(name, tensor);
  }

  std::string add_node(const char* type, const std::vector<std::string>& inputs, const std::string& name,
                       std::optional<int64_t> axis = {}) {
    onnx::NodeProto& node = *graph().add_node();
    node.set_op_type(type);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(fresh(name));
    node.set_name(node.output(0));
    if (axis) {
      onnx::AttributeProto& attribute = *node.add_attribute();
      attribute.set_name("axis");
      attribute.set_type(onnx::AttributeProto::INT);
      attribute.set_i(*axis);
    }
    return node.output(0);
  }

  std::string add_quantized(const std::string& name, const QuantizedConstant& constant) {
    const bool is_one = constant.scales.size() == 1;
    const std::vector<int64_t> shape(is_one ? 0 : 1, std::ssize(constant.scales));
    return add_node("DequantizeLinear",
                    {add_tensor(name + "_quantized", constant.steps),
                     add_numbers(name + "_scale", DType::float32, shape, constant.scales),
                     add_numbers(name + "_zero_point", constant.steps.dtype(), shape, {})},
                    name + "_dequantized", is_one ? std::nullopt : std::optional(constant.axis));
  }

  onnx::ModelProto model_;
  const Facts& facts_;
  const Scales& scales_;
  std::set<std::string> names_;
  std::map<std::string, std::string> round_trips_;
};

template <typename Operations>
std::map<std::string, const Operation*> by_result(const Operations& operations) {
  std::map<std::string, const Operation*> found;
  for (const Operation* operation : operations) found[operation->outputs[0]] = operation;
  return found;
}

}  // namespace

std::string write_qdq(const std::string& model, const std::filesystem::path& path, const Facts& facts,
                      const Scales& scales, const std::vector<const Operation*>& layers,
                      const Placement& placement) {
  Writer writer(model, facts, scales);
  const std::map<std::string, const Operation*> layer_of = by_result(layers);
  const std::map<std::string, const Operation*> reader_of = by_result(placement.readers);
  writer.rewrite([&](onnx::NodeProto& node) {
    if (layer_of.contains(node.output(0))) return writer.quantize_layer(*layer_of.at(node.output(0)), node);
    if (!reader_of.contains(node.output(0))) return;
    for (std::string& input : *node.mutable_input()) {
      if (facts.activations.contains(input)) input = writer.round_trip(input);
    }
  });
  writer.drop_unused();
  writer.take_in_weights(path);
  return writer.finish();
}

std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<const Operation*>& layers, std::vector<std::string>& twins) {
  Writer writer(model, facts, scales);
  const std::map<std::string, const Operation*> layer_of = by_result(layers);
  twins.resize(layers.size());
  writer.rewrite([&](const onnx::NodeProto& node) {
    if (!layer_of.contains(node.output(0))) return;
    const Operation* layer = layer_of.at(node.output(0));
    onnx::NodeProto twin = node;
    twin.set_output(
        0, twins[std::ranges::find(layers, layer) - layers.begin()] = writer.fresh(node.output(0) + "_twin"));
    writer.quantize_layer(*layer, twin);
    writer.add(std::move(twin));
  });
  return writer.finish();
}

}  // namespace hone::quantize
