// Operators that draw random numbers.
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/random_values.h"

namespace hone::onnx_import {
namespace {

Value draw(const Call& c, Distribution distribution, const TensorType& type) {
  return random_values(c.writer(), distribution, type,
                       c.has("seed") ? std::optional(c.get<double>("seed")) : std::nullopt);
}

DType named_dtype(const Call& c, DType otherwise) {
  return c.has("dtype") ? dtype_of(c.get<int64_t>("dtype")) : otherwise;
}

template <Distribution distribution, bool is_like>
Value import_random(const Call& c) {
  const DType dtype = named_dtype(c, is_like ? c[0].dtype() : DType::float32);
  if (!is_float(dtype)) throw bad_input("it gives floats, not " + std::string(name_of(dtype)));
  const Value x = draw(c, distribution, {dtype, is_like ? c[0].shape() : shape_of(c.get<Integers>("shape"))});
  const bool is_normal = distribution == Distribution::normal;
  const double origin = c.real(is_normal ? "mean" : "low", 0);
  return cast(x * x.scalar(is_normal ? c.real("scale", 1) : c.real("high", 1) - origin) + x.scalar(origin),
              dtype);
}

Value import_bernoulli(const Call& c) {
  const Value chances = widened(c[0]);
  return cast(call("less", {draw(c, Distribution::uniform, chances.type()), chances}),
              named_dtype(c, c[0].dtype()));
}

// Inverse CDF sampling: a sample is the number of classes whose cumulative weight is at most u times the
// total weight, with u uniform in [0, 1).
Value import_multinomial(const Call& c) {
  check_rank(c[0], 2, 2);
  const Value logits = cast(widened(c[0]), DType::float64);
  const Operation plain;
  const Value weights = call("exp", {logits - reduce(logits, Reduction::max, {1})});
  const Value totals = operator_table().at("CumSum")(c.as(plain, {weights, c.add_extents({1}, {})}))[0];
  const Value shares =
      draw(c, Distribution::uniform, {DType::float64, {logits.extent(0), c.integer("sample_size", 1)}});
  const Value marks = unsqueeze(shares * reduce(totals, Reduction::max, {1}), {2});
  const Value passed = cast(call("less_equal", {unsqueeze(totals, {1}), marks}), DType::int32);
  return cast(squeeze(reduce(passed, Reduction::sum, {2}), {2}), named_dtype(c, DType::int32));
}

}  // namespace

OperatorTable random_operators() {
  return {
      {"Bernoulli", import_bernoulli},
      {"Multinomial", import_multinomial},
      {"RandomNormal", import_random<Distribution::normal, false>},
      {"RandomNormalLike", import_random<Distribution::normal, true>},
      {"RandomUniform", import_random<Distribution::uniform, false>},
      {"RandomUniformLike", import_random<Distribution::uniform, true>},
  };
}

}  // namespace hone::onnx_import
