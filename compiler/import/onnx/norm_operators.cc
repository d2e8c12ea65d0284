// Normalisations and softmax.
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

// Statistics of float16 are taken in float32.
Value widened(const Value& x) {
  check_float(x);
  return x.dtype() == DType::float16 ? cast(x, DType::float32) : x;
}

Value inverse_root(const Value& variance, const Call& c) {
  return call("reciprocal", {call("sqrt", {variance + variance.scalar(c.real("epsilon", 1e-5))})});
}

Value standardize(const Value& x, int64_t axis, const Call& c) {
  return cast(add_node(op::LayerNorm{axis, c.real("epsilon", 1e-5)}, {widened(x)}), x.dtype());
}

// A scale or a bias may not make the result larger than the input.
Value same_shape(const Value& result, const Value& x) {
  if (result.shape() != x.shape()) throw bad_input("its scale or bias does not suit " + to_string(x.type()));
  return result;
}

Value import_batch_norm(const Call& c) {
  if (c.flag("training_mode")) throw bad_input("training mode is not supported");
  const Value x = widened(c[0]);
  const auto parameter = [&](size_t input) {
    const Value value = cast(c[input], x.dtype());
    return c.flag("spatial", true) ? per_channel(value, x.rank()) : value;
  };
  const Value scale = parameter(1) * inverse_root(parameter(4), c);
  return cast(same_shape(x * scale + (parameter(2) - parameter(3) * scale), x), c[0].dtype());
}

Outputs import_layer_norm(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", -1), c[0].rank());
  const Value scaled = standardize(c[0], axis, c) * c[1];
  const Value x = widened(c[0]);
  const Integers axes = axes_from(axis, x.rank());
  const Value centre = mean(x, axes);
  const Value spread = inverse_root(mean(call("square", {x - centre}), axes), c);
  const DType stash = dtype_of(c.integer("stash_type", 1));
  return {same_shape(c.has(2) ? scaled + c[2] : scaled, x), cast(centre, stash), cast(spread, stash)};
}

Value import_instance_norm(const Call& c) {
  const int64_t rank = c[0].rank();
  check_rank(c[0], 3, kMaxRank);
  return same_shape(standardize(c[0], 2, c) * per_channel(c[1], rank) + per_channel(c[2], rank), c[0]);
}

// Before opset 13, these operators work on all the axes from `axis` on, as one.
template <Value (*along)(const Value&, int64_t)>
Value import_along_axis(const Call& c) {
  const Shape shape = c[0].shape();
  const int64_t axis = normalize_axis(c.integer("axis", c.opset() < 13 ? 1 : -1), c[0].rank());
  Shape rows = shape;
  if (c.opset() < 13) {
    rows.resize(axis);
    rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  }
  return cast(reshape(along(reshape(widened(c[0]), rows), axis), shape), c[0].dtype());
}

Value softmax(const Value& x, int64_t axis) { return add_node(op::Softmax{axis}, {x}); }

Value log_softmax(const Value& x, int64_t axis) {
  const Value shifted = x - reduce(x, Reduction::max, {axis});
  return shifted - call("log", {reduce(call("exp", {shifted}), Reduction::sum, {axis})});
}

}  // namespace

OperatorTable norm_operators() {
  return {
      {"BatchNormalization", import_batch_norm}, {"InstanceNormalization", import_instance_norm},
      {"LayerNormalization", import_layer_norm}, {"LogSoftmax", import_along_axis<log_softmax>},
      {"Softmax", import_along_axis<softmax>},
  };
}

}  // namespace hone::onnx_import
