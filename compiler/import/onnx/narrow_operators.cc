#include "compiler/import/onnx/narrow_operators.h"

#include <cmath>

#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

// The first input that has a narrow or a float type. If it is narrow, the results that have its wide type are
// rounded to its narrow type.
Value leading_input(const Call& c) {
  for (size_t input = 0; input < c.input_count(); ++input) {
    if (!c.has(input)) continue;
    const std::vector<Value>* items = c.any(input).items();
    if (items != nullptr && items->empty()) continue;
    const Value& value = items != nullptr ? items->front() : c.any(input);
    if (value.narrow_type() != nullptr || is_float(value.dtype())) return value;
  }
  return {};
}

// Before opset 24, a cast to an FNUZ type (no infinity, no negative zero) turns an infinity into NaN, even
// with `saturate`.
Value cast_to(const Call& c, const NarrowType& type) {
  Value x = c[0];
  if (c.opset() < 24 && type.form == NarrowType::Form::unsigned_zero && is_float(x.dtype()))
    x = call("where", {call("equal", {call("abs", {x}), x.scalar(HUGE_VAL)}), x.scalar(NAN), x});
  return narrowed(x, type, c.flag("saturate", true));
}

Value import_bit_cast(const Call& c) {
  const NarrowType* from = c[0].narrow_type();
  const NarrowType* to = narrow_type_of(c.get<int64_t>("to"));
  const DType dtype = to != nullptr ? to->pattern_dtype() : dtype_of(c.get<int64_t>("to"));
  if ((from != nullptr ? from->bits : 8 * size_of(c[0].dtype())) !=
      (to != nullptr ? to->bits : 8 * size_of(dtype)))
    throw bad_input("it cannot change an element's size");
  const Value source = from != nullptr ? to_bit_patterns(c[0]) : c[0];
  const bool has_bool = dtype == DType::boolean || source.dtype() == DType::boolean;
  const Value bits = has_bool ? cast(source, dtype)
                              : map("bitcast", {source}, [&](const auto& x) { return bitcast(dtype, x[0]); });
  return to != nullptr ? from_bit_patterns(bits, *to) : bits;
}

}  // namespace

Outputs import_with_narrow_types(const std::string& type, const Call& c) {
  const bool is_cast = type == "Cast" || type == "CastLike";
  const NarrowType* target = type == "CastLike" ? c[1].narrow_type() : narrow_type_of(c.integer("to", 0));
  if (is_cast && target != nullptr) return cast_to(c, *target);
  if (type == "BitCast" && (target != nullptr || c[0].narrow_type() != nullptr)) return import_bit_cast(c);
  Outputs outputs = operator_table().at(type)(c);
  if (is_cast) return outputs[0].with_narrow_type(nullptr);

  // These operators set their results' types themselves.
  const bool has_own_types = c.has("body") || c.has("then_branch") || c.has("dtype") ||
                             type.ends_with("uantizeLinear") || type.ends_with("BlockQuantized");
  const bool follows_scale = type == "RMSNormalization" || type == "SimplifiedLayerNormalization";
  const Value leader = has_own_types ? Value() : follows_scale ? c[1] : leading_input(c);
  if (leader.narrow_type() == nullptr) return outputs;
  const auto round = [&](const Value& value) {
    return value.defined() && value.dtype() == leader.dtype() ? narrowed(value, *leader.narrow_type())
                                                              : value;
  };
  const bool has_statistics =
      type.ends_with("LayerNormalization") && !type.ends_with("EmbedLayerNormalization");
  for (size_t k = 0; k < outputs.size(); ++k) {
    Value& output = outputs[k];
    // A norm's mean and inverse standard deviation are float32 whatever its input is.
    if (has_statistics && (k == 1 || k == 2)) continue;
    if (output.items() == nullptr) {
      output = round(output);
      continue;
    }
    std::vector<Value> items = *output.items();
    for (Value& item : items) item = round(item);
    output = Value(items);
  }
  return outputs;
}

}  // namespace hone::onnx_import
