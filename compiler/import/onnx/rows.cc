#include "compiler/import/onnx/rows.h"

namespace hone::onnx_import {

Value widened(const Value& x) {
  check_float(x);
  return x.dtype() == DType::float16 ? cast(x, DType::float32) : x;
}

Value along_rows(const Call& c, Value (*along)(const Value&, int64_t)) {
  const Shape shape = c[0].shape();
  const int64_t axis = normalize_axis(c.integer("axis", c.opset() < 13 ? 1 : -1), c[0].rank());
  Shape rows = shape;
  if (c.opset() < 13) {
    rows.resize(axis);
    rows.push_back(element_count({shape.begin() + axis, shape.end()}));
  }
  return cast(reshape(along(reshape(widened(c[0]), rows), axis), shape), c[0].dtype());
}

Value log_softmax(const Value& x, int64_t axis) {
  const Value shifted = x - reduce(x, Reduction::max, {axis});
  // Leave one maximum's exp(0) = 1 out of the sum and use log1p, which keeps results near zero precise.
  const Value is_peak = call("equal", {shifted, x.scalar(0)});
  const Value others =
      reduce(call("where", {is_peak, x.scalar(0), call("exp", {shifted})}), Reduction::sum, {axis});
  const Value peaks = reduce(cast(is_peak, x.dtype()), Reduction::sum, {axis});
  return shifted - call("log1p", {others + (peaks - x.scalar(1))});
}

}  // namespace hone::onnx_import
