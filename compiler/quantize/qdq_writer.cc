#include "compiler/quantize/qdq_writer.h"

#include <algorithm>

#include "compiler/quantize/onnx_editor.h"

namespace hone::quantize {
namespace {

Tensor transposed(const Tensor& bytes) {
  const int64_t rows = bytes.shape()[0];
  const int64_t columns = bytes.shape()[1];
  Tensor result(bytes.dtype(), {columns, rows});
  const std::span<const std::byte> from = bytes.bytes();
  const std::span<std::byte> to = result.bytes();
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column)
      to[column * rows + row] = from[row * columns + column];
  }
  return result;
}

class Writer : public OnnxEditor {
 public:
  Writer(const std::string& bytes, const Facts& facts, const Scales& scales)
      : OnnxEditor(bytes), facts_(facts), scales_(scales) {}

  // Adds a quantise and a dequantise of the activation, once, and returns the name of the result.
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

  void quantize_layer(const QuantizedLayer& layer, onnx::NodeProto& node) {
    layer.precision.scheme == Scheme::int8 ? use_fixed_scales(*layer.operation, node)
                                           : scale_rows(layer, node);
  }

 private:
  void use_fixed_scales(const Operation& layer, onnx::NodeProto& node) {
    const auto [weights, bias] = quantize_constants(layer, facts_, scales_);
    node.set_input(0, round_trip(layer.inputs[0]));
    node.set_input(1, add_quantized(layer.inputs[1], weights));
    if (layer.type == "MatMul" && scales_.drifts.contains(&layer))
      subtract_after(node, scales_.drifts.at(&layer));
    if (!bias) return;
    if (node.input_size() == 2) node.add_input();
    node.set_input(2, add_quantized(node.output(0) + "_bias", *bias));
  }

  // Quantises each row with its own scale. Returns the names of the codes and of the rows' peaks, as
  // compiler/precision/layer_writer.h defines them.
  std::pair<std::string, std::string> encode_rows(const std::string& data, const Encoding& encoding,
                                                  const std::string& zero_point, const std::string& name) {
    const auto scalar = [&](const char* suffix, double value) {
      return add_numbers(name + suffix, DType::float32, {}, {value});
    };
    const std::vector<int64_t> channels{std::ssize(encoding.factors)};
    const std::string centred =
        encoding.is_centred
            ? add_node("Sub", {data, add_numbers(name + "_means", DType::float32, channels, encoding.means)},
                       name + "_centred")
            : data;
    const std::string smoothed =
        add_node("Mul", {centred, add_numbers(name + "_factors", DType::float32, channels, encoding.factors)},
                 name + "_smoothed");
    const auto below = static_cast<double>(encoding.zero_point);
    const double above = UINT8_MAX - below;
    const std::string high = add_row_reduction("ReduceMax", smoothed, name + "_high");
    const std::string low = add_row_reduction("ReduceMin", smoothed, name + "_low");
    const std::string depth = add_node("Mul", {low, scalar("_ratio", -above / below)}, name + "_depth");
    const std::string peak = add_node("Max", {high, depth, scalar("_least", kLeastPeak)}, name + "_peak");
    const std::string shares = add_node("Div", {smoothed, peak}, name + "_shares");
    return {add_node("QuantizeLinear", {shares, scalar("_step", 1 / above), zero_point}, name + "_codes"),
            peak};
  }

  // Writes the layer in Scheme::int8_rows. The original node becomes the final Add, so its output keeps its
  // name.
  void scale_rows(const QuantizedLayer& layer, onnx::NodeProto& node) {
    const std::string name = node.output(0);
    const Encoding& encoding = layer.precision.encoding;
    const IntegerWeights weights =
        round_weights(columns_of(*layer.operation, facts_).value(), layer.precision);
    const std::string zero_point =
        add_numbers(name + "_zero_point", DType::uint8, {}, {static_cast<double>(encoding.zero_point)});
    const auto [codes, peak] = encode_rows(node.input(0), encoding, zero_point, name);
    // The weights' zero point is optional, but without it ONNX Runtime aborts on AVX2 under
    // `session.x64quantprecision`.
    const std::string weights_zero = add_numbers(name + "_weights_zero_point", DType::int8, {}, {0});
    const std::string sums =
        add_node("MatMulInteger",
                 {codes, add_tensor(name + "_weights", transposed(weights.codes)), zero_point, weights_zero},
                 name + "_sums");
    std::string result = add_node("Cast", {sums}, name + "_floats");
    set_attribute("to", onnx::TensorProto::FLOAT);
    result = add_node("Mul", {result, peak}, name + "_rows");
    result = add_node("Mul",
                      {result, add_tensor(name + "_scales", weights.scales.reshaped(weights.biases.shape()))},
                      name + "_scaled");
    if (node.input_size() > 2 && !node.input(2).empty())
      result = add_node("Add", {result, node.input(2)}, name + "_biased");
    node.set_op_type("Add");
    node.clear_attribute();
    node.clear_input();
    node.add_input(result);
    node.add_input(add_tensor(name + "_biases", weights.biases));
  }

  // A MatMul has no bias to correct. So it is copied under another name, and the original node becomes a Sub
  // of the drift.
  void subtract_after(onnx::NodeProto& node, const std::vector<double>& drift) {
    const std::string product =
        add_node("MatMul", {node.input(0), node.input(1)}, node.output(0) + "_product");
    node.set_op_type("Sub");
    node.set_input(0, product);
    node.set_input(1, add_numbers(node.output(0) + "_drift", DType::float32, {std::ssize(drift)}, drift));
  }

  std::string add_quantized(const std::string& name, const QuantizedConstant& constant) {
    const bool is_one = constant.scales.size() == 1;
    const std::vector<int64_t> shape(is_one ? 0 : 1, std::ssize(constant.scales));
    std::string result = add_node("DequantizeLinear",
                                  {add_tensor(name + "_quantized", constant.steps),
                                   add_numbers(name + "_scale", DType::float32, shape, constant.scales),
                                   add_numbers(name + "_zero_point", constant.steps.dtype(), shape, {})},
                                  name + "_dequantized");
    if (!is_one) set_attribute("axis", constant.axis);
    return result;
  }

  const Facts& facts_;
  const Scales& scales_;
  std::map<std::string, std::string> round_trips_;
};

std::multimap<std::string, size_t> by_result(const std::vector<QuantizedLayer>& layers) {
  std::multimap<std::string, size_t> found;
  for (const QuantizedLayer& layer : layers) found.emplace(layer.operation->outputs[0], found.size());
  return found;
}

}  // namespace

std::string write_qdq(const std::string& model, const std::filesystem::path& path, const Facts& facts,
                      Scales scales, const onnx_import::Body& graph,
                      const std::vector<QuantizedLayer>& layers) {
  std::vector<const Operation*> with_fixed_scales;
  for (const QuantizedLayer& layer : layers) {
    if (layer.precision.scheme == Scheme::int8) with_fixed_scales.push_back(layer.operation);
  }
  const Placement placement = place(graph, facts, with_fixed_scales);
  for (const auto& [tensor, source] : placement.inherited)
    scales.of_activations[tensor] = scales.of_activations.at(source);
  std::set<std::string> readers;
  for (const Operation* reader : placement.readers) readers.insert(reader->outputs[0]);

  Writer writer(model, facts, scales);
  const std::multimap<std::string, size_t> layer_of = by_result(layers);
  writer.rewrite([&](onnx::NodeProto& node) {
    if (const auto own = layer_of.find(node.output(0)); own != layer_of.end())
      return writer.quantize_layer(layers[own->second], node);
    if (!readers.contains(node.output(0))) return;
    for (std::string& input : *node.mutable_input()) {
      if (facts.activations.contains(input)) input = writer.round_trip(input);
    }
  });
  writer.drop_unused();
  writer.take_in_weights(path);
  return writer.finish(kProducer);
}

std::string write_twins(const std::string& model, const Facts& facts, const Scales& scales,
                        const std::vector<QuantizedLayer>& layers, std::vector<std::string>& twins) {
  Writer writer(model, facts, scales);
  const std::multimap<std::string, size_t> layer_of = by_result(layers);
  twins.resize(layers.size());
  writer.rewrite([&](const onnx::NodeProto& node) {
    for (auto [own, end] = layer_of.equal_range(node.output(0)); own != end; ++own) {
      onnx::NodeProto twin = node;
      twin.set_output(0, twins[own->second] = writer.fresh(node.output(0) + "_twin"));
      writer.quantize_layer(layers[own->second], twin);
      writer.add(std::move(twin));
    }
  });
  return writer.finish(kProducer);
}

}  // namespace hone::quantize
