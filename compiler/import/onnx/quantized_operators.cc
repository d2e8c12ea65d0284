// Quantised operators. Each QLinear operator is imported as its float operator between a dequantise and a
// quantise, as in a QDQ model. The same passes then lower both forms to integer arithmetic.
#include "compiler/graph/functions.h"
#include "compiler/graph/quantized.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/windows.h"

namespace hone::onnx_import {
namespace {

// Shapes a scale or a zero point to broadcast over `x`. A vector lies along `axis`. With `block` > 0, each
// value covers that many elements along `axis`.
Value spread(const Value& parameter, const Value& x, int64_t axis, int64_t block) {
  if (element_count(parameter.shape()).is(1)) return reshape(parameter, {});
  axis = normalize_axis(axis, x.rank());
  const auto misfit = [&] {
    return bad_input("the scale or zero point " + to_string(parameter.type()) + " does not suit axis " +
                     std::to_string(axis) + " of " + to_string(x.type()));
  };
  if (block > 0) {
    Shape blocks = x.shape();
    blocks[axis] = ceil_div(blocks[axis], block);
    if (block > kMaxElements || blocks != parameter.shape()) throw misfit();
    return compute("blocks", x.writer(), {parameter}, [&](Definition& d) {
      d.add(map_stage(x.shape(), [&](Indices i) {
        i[axis] = i[axis] / block;
        return d.at(0, i);
      }));
    });
  }
  if (parameter.rank() > 1) {
    if (broadcast_shapes(x.shape(), parameter.shape()) != x.shape()) throw misfit();
    return parameter;
  }
  if (parameter.extent(0) != x.extent(axis)) throw misfit();
  return unsqueeze(parameter, axes_from(1, x.rank() - axis));
}

Value scale_of(const Call& c, size_t input, const Value& x, int64_t axis) {
  check_float(c[input]);
  const Tensor known = c.writer().constant_of(c[input].id()).value_or(Tensor());
  for (int64_t i = 0; i < known.size(); ++i) check_scale(known.real_at(i));
  return spread(cast(c[input], DType::float32), x, axis, c.integer("block_size", 0));
}

Value zero_point_of(const Call& c, size_t input, const Value& x, int64_t axis, DType dtype) {
  if (!c.has(input)) return c.add_constant(Tensor(DType::int32, {}));
  if (c[input].dtype() != dtype)
    throw bad_input("its zero point is " + to_string(c[input].type()) + ", and must be " +
                    std::string(name_of(dtype)));
  return spread(cast(c[input], DType::int32), x, axis, c.integer("block_size", 0));
}

void check_integers(DType dtype, int64_t most_bytes) {
  if (is_float(dtype) || dtype == DType::boolean || size_of(dtype) > most_bytes) {
    throw bad_input("it takes integers of at most " + std::to_string(8 * most_bytes) + " bits, not " +
                    std::string(name_of(dtype)));
  }
}

Value dequantize_by(const Call& c, const Value& x, size_t scale, size_t zero_point, int64_t axis) {
  return add_node(dequantize_function(x.dtype()),
                  {x, scale_of(c, scale, x, axis), zero_point_of(c, zero_point, x, axis, x.dtype())});
}

// Here and in `quantize`, the zero point is the input after the scale.
Value dequantize(const Call& c, const Value& x, size_t scale, int64_t axis = 1) {
  check_integers(x.dtype(), 4);
  return dequantize_by(c, x, scale, scale + 1, axis);
}

Value quantize(const Call& c, const Value& x, size_t scale, DType otherwise, int64_t axis = 1) {
  const DType dtype = c.has(scale + 1) ? c[scale + 1].dtype() : otherwise;
  check_integers(dtype, 2);
  return add_node(quantize_function(dtype), {cast(x, DType::float32), scale_of(c, scale, x, axis),
                                             zero_point_of(c, scale + 1, x, axis, dtype)});
}

Value centre(const Call& c, const Value& x, size_t zero_point, int64_t axis) {
  check_integers(x.dtype(), 1);
  return add_node(centre_function(x.dtype()), {x, zero_point_of(c, zero_point, x, axis, x.dtype())});
}

DType output_dtype(const Call& c, DType otherwise) {
  const int64_t number = c.integer("output_dtype", 0);
  return number == 0 ? otherwise : dtype_of(number);
}

// QuantizeLinear's x / scale, in the scale's type unless the `precision` attribute names another.
Value divide_by_scale(const Call& c, int64_t axis) {
  const int64_t named = c.integer("precision", 0);
  const NarrowType* narrow = named != 0 ? narrow_type_of(named) : c[1].narrow_type();
  const DType precision = narrow != nullptr ? narrow->wide_dtype()
                          : named != 0      ? dtype_of(named)
                                            : c[1].dtype();
  if (!is_float(precision)) throw bad_input("it cannot divide in " + std::string(name_of(precision)));
  const auto rounded = [&](const Value& x) {
    return narrow != nullptr ? narrowed(x, *narrow) : cast(x, precision);
  };
  return rounded(rounded(c[0]) / rounded(scale_of(c, 1, c[0], axis)));
}

// The quantise function divides in float32. For any other precision, this divides and rounds first, and then
// quantises with a scale of 1.
Value quantize_to_integers(const Call& c, DType to, int64_t axis) {
  constexpr int64_t kFloat32 = 1;  // TensorProto.FLOAT.
  const int64_t named = c.integer("precision", 0);
  if (named != 0 ? named == kFloat32 : c[1].dtype() == DType::float32 && c[1].narrow_type() == nullptr)
    return quantize(c, c[0], 1, to, axis);
  const Value steps = call("round", {divide_by_scale(c, axis)});
  const Value one = cast(steps.scalar(1), DType::float32);
  return quantize(c.with({steps, one, c.has(2) ? c[2] : Value()}, c.opset()), steps, 1, to, axis);
}

Value import_quantize(const Call& c) {
  const int64_t axis = c.integer("axis", 1);
  const NarrowType* narrow = c.has(2) ? c[2].narrow_type() : narrow_type_of(c.integer("output_dtype", 0));
  if (narrow == nullptr) return quantize_to_integers(c, output_dtype(c, DType::uint8), axis);
  if (narrow->is_float()) {
    const Value steps = cast(divide_by_scale(c, axis), DType::float32);
    return narrowed(c.has(2) ? steps + spread(c[2], c[0], axis, c.integer("block_size", 0)) : steps, *narrow,
                    c.flag("saturate", true));
  }
  return add_node(clip_function(narrow->wide_dtype(), narrow->least(), narrow->largest),
                  {quantize_to_integers(c, narrow->wide_dtype(), axis)})
      .with_narrow_type(narrow);
}

Value import_dequantize(const Call& c) {
  const int64_t axis = c.integer("axis", 1);
  Value result;
  if (c[0].narrow_type() != nullptr && c[0].narrow_type()->bits <= 8 && is_float(c[0].dtype())) {
    const Value centred = c.has(2) ? c[0] - spread(c[2], c[0], axis, c.integer("block_size", 0)) : c[0];
    result = centred * scale_of(c, 1, c[0], axis);
  } else {
    result = dequantize(c, c[0], 1, axis);
  }
  const int64_t named = c.integer("output_dtype", 0);
  const NarrowType* narrow = named != 0 ? narrow_type_of(named) : c[1].narrow_type();
  return narrow != nullptr ? narrowed(result, *narrow) : cast(result, output_dtype(c, c[1].dtype()));
}

Outputs import_dynamic_quantize(const Call& c) {
  if (c[0].dtype() != DType::float32) throw bad_input("it takes float32, not " + to_string(c[0].type()));
  const auto extreme = [&](Reduction reduction, Op op) {
    const Value found = reshape(reduce(c[0], reduction, axes_from(0, c[0].rank())), {});
    return map("clip", {found}, [&](const auto& x) { return apply(op, {x[0], 0}); });
  };
  const Value low = extreme(Reduction::min, Op::min);
  const Value scale = map("range", {low, extreme(Reduction::max, Op::max)}, [](const auto& x) {
    return select(equal(x[0], x[1]), real(1), (x[1] - x[0]) / 255);
  });
  const Value none = c.add_constant(Tensor(DType::int32, {}));
  const Value zero_point = add_node(quantize_function(DType::uint8), {call("neg", {low}), scale, none});
  return {add_node(quantize_function(DType::uint8), {c[0], scale, cast(zero_point, DType::int32)}), scale,
          zero_point};
}

// Dequantises the int32 bias of a GEMM or a convolution. Its scale is the product of the operands' scales,
// which may be per channel.
Value bias_of(const Call& c, size_t bias, size_t left_scale, size_t right_scale) {
  if (c[bias].dtype() != DType::int32)
    throw bad_input("its bias must be int32, not " + to_string(c[bias].type()));
  const Value scale = cast(c[left_scale], DType::float32) * cast(c[right_scale], DType::float32);
  return cast(c[bias], DType::float32) * (element_count(scale.shape()).is(1) ? reshape(scale, {}) : scale);
}

Value import_qlinear_conv(const Call& c) {
  Value result = convolve(c, dequantize(c, c[0], 1), dequantize(c, c[3], 4, 0));
  if (c.has(8)) {
    if (c[8].shape() != Shape{result.extent(1)})
      throw bad_input("the bias " + to_string(c[8].type()) + " does not suit the result " +
                      to_string(result.type()));
    result = result + per_channel(bias_of(c, 8, 1, 4), result.rank());
  }
  return quantize(c, result, 6, c[0].dtype());
}

Value import_qgemm(const Call& c) {
  check_rank(c[0], 2, 2);
  check_rank(c[3], 2, 2);
  const op::MatMul flags{c.flag("transA"), c.flag("transB")};
  Value result = add_node(flags, {dequantize(c, c[0], 1, flags.transpose_a ? 1 : 0),
                                  dequantize(c, c[3], 4, flags.transpose_b ? 0 : 1)});
  if (c.has(6)) result = result + bias_of(c, 6, 1, 4);
  result = result * result.scalar(c.real("alpha", 1));
  return c.has(7) ? quantize(c, result, 7, c[0].dtype()) : result;
}

// The QLinear form of the float operator `type`. The inputs are (data, scale, zero point) for each operand,
// and then the result's scale and zero point.
auto qlinear(const char* type, size_t operands) {
  return [=](const Call& c) -> Outputs {
    std::vector<Value> floats;
    for (size_t k = 0; k < operands; ++k) floats.push_back(dequantize(c, c[3 * k], 3 * k + 1));
    const bool channels_last = c.flag("channels_last");
    if (channels_last) floats[0] = move_axis(floats[0], -1, 1);
    const Value result = operator_table().at(type)(c.with(floats, c.integer("opset", 13)))[0];
    return quantize(c, channels_last ? move_axis(result, 1, -1) : result, 3 * operands, c[0].dtype());
  };
}

Value import_qlinear_concat(const Call& c) {
  std::vector<Value> parts;
  for (size_t input = 2; input < c.input_count(); input += 3)
    parts.push_back(dequantize(c, c[input], input + 1));
  return quantize(c, concat(parts, c.get<int64_t>("axis")), 0, DType::uint8);
}

Value import_qlinear_where(const Call& c) {
  return quantize(c, call("where", {c[0], dequantize(c, c[1], 2), dequantize(c, c[4], 5)}), 7, c[1].dtype());
}

// Shared by MatMulIntegerToFloat and DynamicQuantizeMatMul, ONNX Runtime's fusions of a dynamically quantised
// matmul: `left` times the dequantised input 1, plus an optional bias.
Value scaled_product(const Call& c, const Value& left, size_t scale, size_t zero_point, size_t bias) {
  check_integers(c[1].dtype(), 1);
  const Value right = dequantize_by(c, c[1], scale, zero_point, -1);
  return c.has(bias) ? multiply(left, right) + c[bias] : multiply(left, right);
}

Value import_matmul_integer_to_float(const Call& c) {
  check_integers(c[0].dtype(), 1);
  return scaled_product(c, dequantize_by(c, c[0], 2, 4, -2), 3, 5, 6);
}

// QAttention has Attention's inputs, with the scales and zero points of the data and weights among them.
Outputs import_quantized_attention(const Call& c) {
  check_integers(c[0].dtype(), 1);
  check_integers(c[1].dtype(), 1);
  const auto optional = [&](size_t input) { return c.has(input) ? c[input] : Value(); };
  return operator_table().at("com.microsoft.Attention")(c.with(
      {dequantize_by(c, c[0], 3, 6, -1), dequantize_by(c, c[1], 4, 7, -1), c[2], optional(5), optional(8)},
      c.opset()));
}

Value import_dynamic_quantize_matmul(const Call& c) {
  const Outputs left = import_dynamic_quantize(c);
  return scaled_product(
      c, add_node(dequantize_function(DType::uint8), {left[0], left[1], cast(left[2], DType::int32)}), 2, 3,
      4);
}

}  // namespace

OperatorTable quantized_operators() {
  return {
      {"ConvInteger",
       [](const Call& c) { return convolve(c, centre(c, c[0], 2, 1), centre(c, c[1], 3, 0)); }},
      {"DequantizeLinear", import_dequantize},
      {"DynamicQuantizeLinear", import_dynamic_quantize},
      {"MatMulInteger",
       [](const Call& c) { return multiply(centre(c, c[0], 2, -2), centre(c, c[1], 3, -1)); }},
      {"QLinearConv", import_qlinear_conv},
      {"QLinearMatMul",
       [](const Call& c) {
         return quantize(c, multiply(dequantize(c, c[0], 1, -2), dequantize(c, c[3], 4, -1)), 6,
                         c[0].dtype());
       }},
      {"QuantizeLinear", import_quantize},
      {"com.microsoft.DequantizeLinear", import_dequantize},
      {"com.microsoft.DynamicQuantizeMatMul", import_dynamic_quantize_matmul},
      {"com.microsoft.MatMulIntegerToFloat", import_matmul_integer_to_float},
      {"com.microsoft.QAttention", import_quantized_attention},
      {"com.microsoft.QGemm", import_qgemm},
      {"com.microsoft.QLinearAdd", qlinear("Add", 2)},
      {"com.microsoft.QLinearAveragePool", qlinear("AveragePool", 1)},
      {"com.microsoft.QLinearConcat", import_qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear("GlobalAveragePool", 1)},
      {"com.microsoft.QLinearLeakyRelu", qlinear("LeakyRelu", 1)},
      {"com.microsoft.QLinearMul", qlinear("Mul", 2)},
      {"com.microsoft.QLinearSigmoid", qlinear("Sigmoid", 1)},
      {"com.microsoft.QLinearSoftmax", qlinear("Softmax", 1)},
      {"com.microsoft.QLinearWhere", import_qlinear_where},
      {"com.microsoft.QuantizeLinear", import_quantize},
  };
}

}  // namespace hone::onnx_import
