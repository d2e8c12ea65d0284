#include "compiler/graph/operators.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstring>
#include <string_view>

namespace hone {
namespace {

struct Description {
  Kind kind;
  std::string attributes;
};

std::string list(const std::vector<int64_t>& numbers) { return fmt::format("[{}]", fmt::join(numbers, ",")); }

std::string attributes_of(const op::Window& window) {
  return fmt::format("strides={} dilations={} pads={}{}", list(window.strides), list(window.dilations),
                     list(window.pads_before), list(window.pads_after));
}

const char* suffix_of(op::Arithmetic arithmetic) {
  constexpr std::array kSuffixes{"",      " widened",         " bfloat16",  " float16",
                                 " tf32", " float16 weights", " in blocks", " bfloat16 weights"};
  return kSuffixes.at(static_cast<size_t>(arithmetic));
}

Description describe(const op::Input& /*op*/) { return {Kind::input}; }
Description describe(const op::Constant& /*op*/) { return {Kind::constant}; }
Description describe(const op::Reshape& /*op*/) { return {Kind::reshape}; }
Description describe(const op::Broadcast& /*op*/) { return {Kind::broadcast}; }
Description describe(const op::Transpose& op) { return {Kind::transpose, list(op.permutation)}; }
Description describe(const op::Concat& op) { return {Kind::concat, fmt::format("axis={}", op.axis)}; }
Description describe(const op::Softmax& op) { return {Kind::softmax, fmt::format("axis={}", op.axis)}; }
Description describe(const op::Gather& op) { return {Kind::gather, fmt::format("axis={}", op.axis)}; }

Description describe(const op::Compute& op) { return {Kind::compute, op.name}; }

Description describe(const op::GatherElements& op) {
  return {Kind::gather, fmt::format("elements axis={}", op.axis)};
}

Description describe(const op::GatherND& op) {
  return {Kind::gather, fmt::format("nd batch_axes={}", op.batch_axes)};
}

Description describe(const op::Elementwise& op) {
  return {Kind::elementwise, fmt::format("{} {{{}}}", op.name, to_string(op.formula))};
}

Description describe(const op::MatMul& op) {
  return {Kind::matmul,
          std::string{op.transpose_a ? 'T' : 'N', op.transpose_b ? 'T' : 'N'} + suffix_of(op.arithmetic)};
}

Description describe(const op::BlockMatMul& op) {
  return {Kind::matmul,
          fmt::format("by {} bits in blocks of {}{}", op.bits, op.block, op.rounds_data ? ", of int8" : "")};
}

Description describe(const op::Attention& op) {
  return {Kind::attention,
          fmt::format("scale={:g}{}{}{}{}", op.scale, op.first.body.defined() ? " window" : "",
                      op.end.body.defined() ? " causal" : "", op.bias.body.defined() ? " bias" : "",
                      suffix_of(op.arithmetic))};
}

Description describe(const op::Conv& op) {
  return {Kind::conv,
          fmt::format("{} groups={}{}{}", attributes_of(op.window), op.groups, suffix_of(op.arithmetic),
                      op.padding == 0 ? "" : fmt::format(" padding={}", op.padding))};
}

Description describe(const op::Pool& op) {
  constexpr std::array kKinds = {"max", "average", "sum"};
  return {Kind::pool, fmt::format("{} kernel={} {}{}{}", kKinds.at(static_cast<size_t>(op.kind)),
                                  list(op.kernel), attributes_of(op.window), op.ceil_mode ? " ceil_mode" : "",
                                  op.count_include_pad ? " count_include_pad" : "")};
}

Description describe(const op::Slice& op) {
  std::vector<std::string> starts;
  starts.reserve(op.starts.size());
  for (const Expr& start : op.starts) starts.push_back(to_string(start));
  return {Kind::slice, fmt::format("starts=[{}] steps={}", fmt::join(starts, ","), list(op.steps))};
}

Description describe(const op::Pad& op) {
  constexpr std::array kModes = {"constant", "edge", "reflect", "wrap"};
  return {Kind::pad, fmt::format("{} pads={}{}{}", kModes.at(static_cast<size_t>(op.mode)), list(op.before),
                                 list(op.after), op.value.defined() ? " value=" + to_string(op.value) : "")};
}

constexpr std::array kNames = {"none", "sum", "product", "max", "min"};

Description describe(const op::Scatter& op) {
  return {Kind::scatter, kNames.at(static_cast<size_t>(op.reduction))};
}

Description describe(const op::Reduce& op) {
  return {Kind::reduce,
          fmt::format("{} axes={}{}", op.mean ? "mean" : kNames.at(static_cast<size_t>(op.reduction)),
                      list(op.axes), op.term.defined() ? " {" + to_string(op.term) + "}" : "")};
}

Description describe(const op::LayerNorm& op) {
  return {Kind::layer_norm, fmt::format("axis={} epsilon={:g}", op.axis, op.epsilon)};
}

Description describe(const op::SetDimension& op) { return {Kind::control, "set " + op.dimension->name}; }
Description describe(const op::If& op) { return {Kind::control, "if " + to_string(op.condition)}; }
Description describe(const op::Result& op) { return {Kind::control, fmt::format("result {}", op.index)}; }

Description describe(const op::Loop& op) {
  return {Kind::control, fmt::format("loop over {}{}{}", op.iteration->name,
                                     op.limit.defined() ? " below " + to_string(op.limit) : "",
                                     op.continues.is(1) ? "" : " while " + to_string(op.continues))};
}

Description description_of(const Operator& op) {
  return std::visit([](const auto& alternative) { return describe(alternative); }, op);
}

}  // namespace

bool op::Constant::operator==(const Constant& other) const {
  if (value.dtype() != other.value.dtype() || value.shape() != other.value.shape()) return false;
  return value.size() == 0 ||
         std::memcmp(value.bytes().data(), other.value.bytes().data(), value.bytes().size()) == 0;
}

bool is_control(const Operator& op) {
  return std::holds_alternative<op::SetDimension>(op) || std::holds_alternative<op::If>(op) ||
         std::holds_alternative<op::Loop>(op) || std::holds_alternative<op::Result>(op);
}

op::Arithmetic arithmetic_of(const Operator& op) {
  if (const auto* matmul = std::get_if<op::MatMul>(&op)) return matmul->arithmetic;
  if (const auto* attention = std::get_if<op::Attention>(&op)) return attention->arithmetic;
  const auto* conv = std::get_if<op::Conv>(&op);
  return conv != nullptr ? conv->arithmetic : op::Arithmetic::plain;
}

bool has_narrow_weights(op::Arithmetic arithmetic) {
  return arithmetic == op::Arithmetic::float16_weights || arithmetic == op::Arithmetic::bfloat16_weights;
}

std::optional<DType> narrow_type_of(op::Arithmetic arithmetic) {
  if (arithmetic == op::Arithmetic::bfloat16) return DType::bfloat16;
  return arithmetic == op::Arithmetic::float16 ? std::optional(DType::float16) : std::nullopt;
}

Kind kind_of(const Operator& op) { return description_of(op).kind; }

std::string to_string(Kind kind) {
  constexpr std::array kWords{"input",       "constant", "reshape",   "broadcast", "transpose", "slice",
                              "elementwise", "copy",     "matmul",    "conv",      "depthwise", "pool",
                              "pad",         "concat",   "gather",    "scatter",   "reduce",    "softmax",
                              "layer_norm",  "compute",  "attention", "control"};
  static_assert(kWords.size() == static_cast<size_t>(Kind::control) + 1);
  return kWords.at(static_cast<size_t>(kind));
}

std::string to_string(const Operator& op) {
  const auto [kind, attributes] = description_of(op);
  return attributes.empty() ? to_string(kind) : fmt::format("{} {}", to_string(kind), attributes);
}

}  // namespace hone
