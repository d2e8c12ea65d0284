// The fused activations, norms and matmuls that ONNX Runtime's optimisers emit. Each is decomposed, and
// hone's own passes fuse the parts again.
#include <algorithm>

#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

Value optional_input(const Call& c, size_t input) { return c.has(input) ? c[input] : Value(); }
Value plus_optional(const Value& x, const Call& c, size_t input) { return c.has(input) ? x + c[input] : x; }

// Imports an operator of the default domain with these inputs and attributes, and returns its first output.
Value apply_operator(const Call& c, const std::string& type, std::vector<Value> inputs,
                     std::map<std::string, Attribute> attributes = {}) {
  const Operation operation{.attributes = std::move(attributes)};
  return operator_table().at(type)(c.as(operation, {}).with(std::move(inputs), kNewestOpset))[0];
}

// Applies the node's fused activation. `parameters` are alpha, beta and gamma, or for Clip the bounds.
Value activate(const Call& c, const Value& x, const std::vector<double>& parameters) {
  const std::string type =
      c.choice("activation", {"", "Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu",
                              "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  if (type.empty()) return x;
  if (type == "Clip") {
    if (parameters.size() != 2) throw bad_input("a Clip needs two activation_params");
    return apply_operator(c, type, {x, x.scalar(parameters[0]), x.scalar(parameters[1])});
  }
  std::map<std::string, Attribute> attributes;
  for (const char* name : {"alpha", "beta", "gamma"}) {
    if (attributes.size() < parameters.size()) attributes.emplace(name, parameters[attributes.size()]);
  }
  for (const std::string name : {"alpha", "beta", "gamma"}) {
    if (c.has("activation_" + name)) attributes[name] = c.get<double>("activation_" + name);
  }
  return apply_operator(c, type, {x}, attributes);
}

Value import_fused_conv(const Call& c) {
  const Value sums = operator_table().at("Conv")(c.with({c[0], c[1], optional_input(c, 2)}, c.opset()))[0];
  return activate(
      c, plus_optional(sums, c, 3),
      c.has("activation_params") ? c.get<std::vector<double>>("activation_params") : std::vector<double>());
}

// transBatchA and transBatchB move the operand's first axis to just before its last.
Value import_fused_matmul(const Call& c) {
  const auto operand = [&](size_t input, const char* flag) {
    return c.flag(flag) ? move_axis(c[input], 0, -2) : c[input];
  };
  const Value product = multiply(operand(0, "transBatchA"), operand(1, "transBatchB"),
                                 {c.flag("transA"), c.flag("transB") && c[1].rank() > 1});
  return product * product.scalar(c.real("alpha", 1));
}

// The axes before `axis` index rows, and the bias may have fewer rows than the input. With
// is_inner_broadcast, each bias row serves a run of consecutive rows (0 0 1 1). Otherwise the bias rows cycle
// (0 1 0 1).
Value import_bias_softmax(const Call& c) {
  const Shape shape = c[0].shape();
  const Expr width =
      element_count({shape.begin() + normalize_axis(c.integer("axis", 1), c[0].rank()), shape.end()});
  const Expr own = element_count(c[1].shape()) / width;
  const Expr repeats = element_count(shape) / width / own;
  const bool is_inner = c.flag("is_inner_broadcast");
  const Value sums = reshape(c[0], is_inner ? Shape{own, repeats, width} : Shape{repeats, own, width}) +
                     reshape(c[1], is_inner ? Shape{own, 1, width} : Shape{1, own, width});
  return reshape(add_node(op::Softmax{2}, {sums}), shape);
}

Value import_bias_split_gelu(const Call& c) {
  const Value sums = c[0] + c[1];
  const Expr half = sums.extent(-1) / 2;
  return slice(sums, -1, 0, half) * call("gelu", {slice(sums, -1, half, half)});
}

// Layer norm, or RMS norm if `centres` is false, over the axes from `axis` on. Returns the normalised tensor,
// the mean and the inverse standard deviation.
Outputs normalize(const Value& x, int64_t axis, double epsilon, bool centres) {
  const Integers axes = axes_from(normalize_axis(axis, x.rank()), x.rank());
  const Value centre =
      centres ? mean(x, axes) : add_node(op::Broadcast{mean(x, axes).shape()}, {x.scalar(0)});
  const Value variance = mean(call("square", {centres ? x - centre : x}), axes);
  const Value factor = call("reciprocal", {call("sqrt", {variance + x.scalar(epsilon)})});
  return {centres ? add_node(op::LayerNorm{axes[0], epsilon}, {x}) : x * factor, centre, factor};
}

constexpr double kSkipEpsilon = 1e-12;

template <bool centres>
Outputs import_skip_norm(const Call& c) {
  const Value sum = plus_optional(c[0], c, centres ? 4 : 3) + c[1];
  if (sum.shape() != c[0].shape())
    throw bad_input("its skip or bias does not suit " + to_string(c[0].type()));
  Outputs outputs = normalize(sum, -1, c.real("epsilon", kSkipEpsilon), centres);
  outputs[0] = centres ? plus_optional(outputs[0] * c[2], c, 3) : outputs[0] * c[2];
  outputs.push_back(sum);
  return outputs;
}

// The result has the scale's type, which need not be the input's.
Outputs import_simplified_norm(const Call& c) {
  const Outputs parts = normalize(widened(c[0]), c.integer("axis", -1), c.real("epsilon", 1e-5), false);
  const Value scale = widened(c[1]);
  return {cast(cast(parts[0], scale.dtype()) * scale, c[1].dtype()), parts[2]};
}

// The second output (mask_index) is the number of unmasked tokens in each sequence.
Outputs import_embed_norm(const Call& c) {
  check_rank(c[0], 2, 2);
  const auto rows_of = [&](size_t table, const Value& ids) {
    check_rank(c[table], 2, 2);
    const Value checked = checked_up_to(c, ids, c[table].extent(0) - 1, Requirement::index_in_range);
    return cast(add_node(op::Gather{0}, {c[table], checked}), DType::float32);
  };
  Value sum = rows_of(2, c[0]) +
              (c.has(8) ? rows_of(3, c[8]) : cast(slice(c[3], 0, 0, c[0].extent(1)), DType::float32));
  if (c.has(1) != c.has(4)) throw bad_input("it needs both segment ids and their embedding, or neither");
  if (c.has(1)) sum = sum + rows_of(4, c[1]);
  const Value normal = normalize(sum, -1, c.real("epsilon", kSkipEpsilon), true)[0];
  const Value mask = c.has(7) ? c[7] : add_node(op::Broadcast{c[0].shape()}, {c[0].scalar(0)});
  const Value kept = reduce(cast(call("equal", {mask, mask.scalar(1)}), DType::int32), Reduction::sum, {1});
  return {cast(normal * cast(c[5], DType::float32) + cast(c[6], DType::float32), c[2].dtype()),
          squeeze(kept, {1}), cast(sum, c[2].dtype())};
}

// Pairwise distances, computed from differences because a^2 - 2ab + b^2 cancels for rows that are close. One
// stage subtracts and sums, since all M x N x K differences would not fit in memory.
Value distances(const Call& c) {
  const Value sums = compute("distances", c.writer(), c.all(), [&](Definition& d) {
    d.add(reduce_stage({c[0].extent(0), c[1].extent(0)}, Reduction::sum, {c[0].extent(1)},
                       [&](const Indices& i, const Indices& r) {
                         const Expr difference = d.at(0, {i[0], r[0]}) - d.at(1, {i[1], r[0]});
                         return difference * difference;
                       }));
  });
  return c.choice("metric", {"sqeuclidean", "euclidean"}) == "euclidean" ? call("sqrt", {sums}) : sums;
}

// Checks the inputs before in_float32 widens them, so that the checks see the model's own types.
Outputs import_cdist(const Call& c) {
  for (const Value& rows : c.all()) {
    check_float(rows);
    check_rank(rows, 2, 2);
  }
  if (c[0].dtype() != c[1].dtype() || c[0].extent(1) != c[1].extent(1)) {
    throw bad_input("it takes rows of one type and length, not " + to_string(c[0].type()) + " and " +
                    to_string(c[1].type()));
  }
  return in_float32(distances)(c);
}

}  // namespace

OperatorTable fused_operators() {
  return {
      {"SimplifiedLayerNormalization", import_simplified_norm},
      {"com.microsoft.BiasAdd", in_float32([](const Call& c) { return c[0] + c[1] + c[2]; })},
      {"com.microsoft.BiasGelu", in_float32([](const Call& c) { return call("gelu", {c[0] + c[1]}); })},
      {"com.microsoft.BiasSoftmax", in_float32(import_bias_softmax)},
      {"com.microsoft.BiasSplitGelu", in_float32(import_bias_split_gelu)},
      {"com.microsoft.CDist", import_cdist},
      {"com.microsoft.EmbedLayerNormalization", import_embed_norm},
      {"com.microsoft.FastGelu",
       in_float32([](const Call& c) { return call("gelu_tanh", {plus_optional(c[0], c, 1)}); })},
      {"com.microsoft.FusedConv", in_float32(import_fused_conv)},
      {"com.microsoft.FusedGemm",
       in_float32([](const Call& c) { return activate(c, operator_table().at("Gemm")(c)[0], {}); })},
      {"com.microsoft.FusedMatMul", in_float32(import_fused_matmul)},
      {"com.microsoft.Gelu", in_float32([](const Call& c) { return call("gelu", {c[0]}); })},
      {"com.microsoft.GemmFastGelu", in_float32([](const Call& c) {
         return call("gelu_tanh", {plus_optional(multiply(c[0], c[1]), c, 2)});
       })},
      {"com.microsoft.QuickGelu", in_float32([](const Call& c) {
         return c[0] * call("sigmoid", {c[0] * c[0].scalar(c.real("alpha", 1.702))});
       })},
      {"com.microsoft.SkipLayerNormalization", in_float32(import_skip_norm<true>, {1, 2})},
      {"com.microsoft.SkipSimplifiedLayerNormalization", in_float32(import_skip_norm<false>, {1, 2})},
  };
}

}  // namespace hone::onnx_import
