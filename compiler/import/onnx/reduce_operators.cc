// Reductions along axes.
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

using Reducer = Value (*)(const Value& x, const Integers& axes);

// The axes became an input in opset `since`.
auto reduction(Reducer reducer, int64_t since = 18) {
  return in_float32([=](const Call& c) {
    Integers axes = c.moved_list("axes", 1, since).value_or(Integers());
    if (axes.empty() && !c.flag("noop_with_empty_axes")) axes = axes_from(0, c[0].rank());
    const Value result = reducer(c[0], axes);
    return c.flag("keepdims", true) ? result : squeeze(result, axes);
  });
}

template <Reduction kind>
Value plain(const Value& x, const Integers& axes) {
  return reduce(x, kind, axes);
}

Value sum(const Value& x, const Integers& axes) { return reduce(x, Reduction::sum, axes); }
Value sum_of_squares(const Value& x, const Integers& axes) { return sum(call("square", {x}), axes); }

// Integer inputs are reduced in float64, and the result is cast back.
template <Reducer reducer>
Value in_floats(const Value& x, const Integers& axes) {
  return cast(reducer(is_float(x.dtype()) ? x : cast(x, DType::float64), axes), x.dtype());
}

Value l2(const Value& x, const Integers& axes) { return call("sqrt", {sum_of_squares(x, axes)}); }
Value log_sum(const Value& x, const Integers& axes) { return call("log", {sum(x, axes)}); }

Value log_sum_exp(const Value& x, const Integers& axes) {
  const Value peak = map("finite_or_zero", {reduce(x, Reduction::max, axes)},
                         [](const std::vector<Expr>& m) { return select(equal(m[0] * 0, 0), m[0], 0); });
  return log_sum(call("exp", {x - peak}), axes) + peak;
}

}  // namespace

OperatorTable reduce_operators() {
  return {
      {"ReduceL1",
       reduction([](const Value& x, const Integers& axes) { return sum(call("abs", {x}), axes); })},
      {"ReduceL2", reduction(in_floats<l2>)},
      {"ReduceLogSum", reduction(in_floats<log_sum>)},
      {"ReduceLogSumExp", reduction(in_floats<log_sum_exp>)},
      {"ReduceMax", reduction(plain<Reduction::max>)},
      {"ReduceMean", reduction(mean)},
      {"ReduceMin", reduction(plain<Reduction::min>)},
      {"ReduceProd", reduction(plain<Reduction::product>)},
      {"ReduceSum", reduction(sum, 13)},
      {"ReduceSumSquare", reduction(sum_of_squares)},
  };
}

}  // namespace hone::onnx_import
