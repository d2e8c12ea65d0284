// Operators that make a tensor from attributes and shapes.
#include <algorithm>
#include <cmath>

#include "compiler/graph/shapes.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

template <typename T>
Tensor tensor_of(const std::vector<T>& values, bool is_scalar) {
  Tensor tensor(std::is_integral_v<T> ? DType::int64 : DType::float32,
                is_scalar ? Integers() : Integers{std::ssize(values)});
  std::ranges::copy(values,
                    tensor.elements<std::conditional_t<std::is_integral_v<T>, int64_t, float>>().begin());
  return tensor;
}

Value import_constant(const Call& c) {
  if (c.has("value_int")) return c.add_constant(tensor_of<int64_t>({c.get<int64_t>("value_int")}, true));
  if (c.has("value_float")) return c.add_constant(tensor_of<double>({c.get<double>("value_float")}, true));
  if (c.has("value_ints")) return c.add_constant(tensor_of(c.get<Integers>("value_ints"), false));
  if (c.has("value_floats"))
    return c.add_constant(tensor_of(c.get<std::vector<double>>("value_floats"), false));
  if (!c.has("value")) throw bad_input("only dense tensors of numbers are supported");
  return c.add_stored("value");
}

Value import_constant_of_shape(const Call& c) {
  const Value fill = c.has("value") ? c.add_stored("value") : c.add_constant(Tensor(DType::float32, {}));
  return add_node(op::Broadcast{c.sizes(0)}, {reshape(fill, {})}).with_narrow_type(fill.narrow_type());
}

Value import_shape(const Call& c) {
  const Shape shape = c[0].shape();
  const int64_t rank = c[0].rank();
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = clamped(c.integer("start", 0));
  const int64_t end = std::max(start, clamped(c.integer("end", rank)));
  return c.add_extents({shape.begin() + start, shape.begin() + end}, {end - start});
}

// The length of a Range, computed at run time. Float64 is exact for any length that a tensor can have.
Expr length_from_data(const Call& c) {
  const Value length =
      map("range_length", {reshape(c[0], {}), reshape(c[1], {}), reshape(c[2], {})},
          [](const std::vector<Expr>& x) {
            const DType wide = is_float(x[0]->type.dtype) ? DType::float64 : DType::int64;
            const Expr step = cast(DType::float64, x[2]);
            const Expr steps =
                apply(Op::ceil, {cast(DType::float64, cast(wide, x[1]) - cast(wide, x[0])) / step});
            return require(Requirement::nonzero_divisor, !equal(step, 0),
                           cast(DType::int64, require_number(max(steps, 0))));
          });
  return extent_in(length);
}

// Float bounds are subtracted in float64, as in ONNX's reference and ONNX Runtime 1.32. Rounding their
// difference to float32 can change the length by one.
Expr range_length(const Call& c) {
  const auto is_known = [&](const Value& value) { return c.writer().elements_of(value.id()).has_value(); };
  if (!std::ranges::all_of(c.all(), is_known) || !c.writer().is_constant(c[2].id()))
    return length_from_data(c);
  if (c.number(2) == 0) throw bad_input("its step is 0");
  const auto is_fixed = [&](size_t input) { return c.writer().constant_of(c[input].id()).has_value(); };
  if (is_float(c[0].dtype()) && !(is_fixed(0) && is_fixed(1))) {
    const Value span = (cast(c[1], DType::float64) - cast(c[0], DType::float64)) / cast(c[2], DType::float64);
    return c.writer().extent_of(
        max(c.with({c[0], cast(call("ceil", {span}), DType::int64)}, c.opset()).extent(1), 0));
  }
  if (is_float(c[0].dtype())) {
    const double length = std::ceil((c.number(1) - c.number(0)) / c.number(2));
    return static_cast<int64_t>(length > 0 ? std::min(length, 2.0 * kMaxElements) : 0);
  }
  const Expr step = c.extent(2);
  return c.writer().extent_of(max(step->integer > 0 ? ceil_div(c.extent(1) - c.extent(0), step)
                                                    : ceil_div(c.extent(0) - c.extent(1), -step),
                                  0));
}

Value import_range(const Call& c) {
  const Shape shape{range_length(c)};
  check_size(shape);
  const DType dtype = c[0].dtype() == DType::float16 ? DType::float32 : c[0].dtype();
  const Value steps = compute("range", c.writer(), {}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) { return cast(dtype, i[0]); }));
  });
  return cast(steps * cast(reshape(c[2], {}), dtype) + cast(reshape(c[0], {}), dtype), c[0].dtype());
}

Value import_eye_like(const Call& c) {
  check_rank(c[0], 2, 2);
  const DType dtype = c.has("dtype") ? dtype_of(c.get<int64_t>("dtype")) : c[0].dtype();
  return compute("eye", c.writer(), {}, [&](Definition& definition) {
    definition.add(map_stage(
        c[0].shape(), [&](const Indices& i) { return cast(dtype, equal(i[1] - i[0], c.integer("k", 0))); }));
  });
}

}  // namespace

OperatorTable generator_operators() {
  return {
      {"Constant", import_constant},
      {"ConstantOfShape", import_constant_of_shape},
      {"EyeLike", import_eye_like},
      {"Range", import_range},
      {"Shape", import_shape},
      {"Size", [](const Call& c) { return c.add_extents({element_count(c[0].shape())}, {}); }},
  };
}

}  // namespace hone::onnx_import
