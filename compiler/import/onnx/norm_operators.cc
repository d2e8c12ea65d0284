// Normalisations and softmax.
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

Value inverse_root(const Value& variance, const Call& c) {
  return call("reciprocal", {call("sqrt", {variance + variance.scalar(c.real("epsilon", 1e-5))})});
}

Value standardize(const Value& x, int64_t axis, const Call& c) {
  return cast(add_node(op::LayerNorm{axis, c.real("epsilon", 1e-5)}, {widened(x)}), x.dtype());
}

// Returns `result`, after checking that broadcasting a scale or a bias has not changed the input's shape.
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

Value import_group_norm(const Call& c) {
  const Value& x = c[0];
  const int64_t groups = c.get<int64_t>("num_groups");
  if (groups < 1 || !(x.extent(1) % groups).is(0))
    throw bad_input("cannot split " + to_string(x.type()) + " into " + std::to_string(groups) + " groups");
  Shape grouped = x.shape();
  grouped[1] = grouped[1] / groups;
  grouped.insert(grouped.begin() + 1, groups);
  const Value standard = standardize(reshape(x, grouped), 2, c);
  // Before opset 21, the scale and bias are per group rather than per channel.
  const Value y = c.opset() < 21 && c[1].extent(0).is(groups) ? standard : reshape(standard, x.shape());
  return reshape(y * per_channel(c[1], y.rank()) + per_channel(c[2], y.rank()), x.shape());
}

Value import_rms_norm(const Call& c) {
  const Value x = widened(c[0]);
  const Integers axes = axes_from(normalize_axis(c.integer("axis", -1), x.rank()), x.rank());
  return same_shape(cast(x * inverse_root(mean(call("square", {x}), axes), c), c[1].dtype()) * c[1], x);
}

Value import_lp_norm(const Call& c) {
  const Value x = widened(c[0]);
  const int64_t p = c.integer("p", 2);
  if (p != 1 && p != 2) throw bad_input("p must be 1 or 2");
  const Value total = reduce(call(p == 1 ? "abs" : "square", {x}), Reduction::sum, {c.integer("axis", -1)});
  const Value norm = call(
      "where", {call("equal", {total, x.scalar(0)}), x.scalar(1), p == 1 ? total : call("sqrt", {total})});
  return cast(x / norm, c[0].dtype());
}

Value import_mean_variance_norm(const Call& c) {
  const Value x = widened(c[0]);
  Integers axes = c.integers("axes", {0, 2, 3});
  if (axes.empty()) axes = axes_from(0, x.rank());
  const Value centred = x - mean(x, axes);
  return cast(
      centred / (call("sqrt", {mean(call("square", {centred}), axes)}) + x.scalar(c.real("epsilon", 1e-9))),
      c[0].dtype());
}

Value import_lrn(const Call& c) {
  check_rank(c[0], 2, kMaxRank);
  const Value x = widened(c[0]);
  const int64_t size = c.get<int64_t>("size");
  if (size < 1 || size > kMaxElements) throw bad_input("its size is " + std::to_string(size));
  const Value squares = compute("lrn", c.writer(), {x}, [&](Definition& d) {
    d.add(reduce_stage(x.shape(), Reduction::sum, {size}, [&](Indices i, const Indices& r) {
      i[1] = i[1] + r[0] - (size - 1) / 2;
      const Expr value = read_or(d, 0, i, integer(0, {x.dtype()}));
      return value * value;
    }));
  });
  const Value base =
      squares * x.scalar(c.real("alpha", 1e-4) / static_cast<double>(size)) + x.scalar(c.real("bias", 1));
  return cast(x / call("pow", {base, x.scalar(c.real("beta", 0.75))}), c[0].dtype());
}

Value softmax(const Value& x, int64_t axis) { return add_node(op::Softmax{axis}, {x}); }

}  // namespace

OperatorTable norm_operators() {
  return {
      {"BatchNormalization", import_batch_norm},
      {"GroupNormalization", in_float32(import_group_norm)},
      {"InstanceNormalization", in_float32(import_instance_norm)},
      {"LRN", import_lrn},
      {"LayerNormalization", import_layer_norm},
      {"LogSoftmax", [](const Call& c) { return along_rows(c, log_softmax); }},
      {"LpNormalization", import_lp_norm},
      {"MeanVarianceNormalization", import_mean_variance_norm},
      {"RMSNormalization", import_rms_norm},
      {"Softmax", [](const Call& c) { return along_rows(c, softmax); }},
  };
}

}  // namespace hone::onnx_import
