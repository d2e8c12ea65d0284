// Matrix products.
#include <cmath>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/rows.h"

namespace hone::onnx_import {
namespace {

Value scaled(const Value& value, double factor) {
  if (factor == 1) return value;
  if (is_float(value.dtype())) return value * value.scalar(factor);
  // Apply a whole-number factor in the integer type, because float64 would round large integers.
  if (factor == std::rint(factor) && std::abs(factor) < 0x1p63)
    return map("scaled", {value}, [&](const auto& x) { return x[0] * real(factor, x[0]->type); });
  return cast(scaled(cast(value, DType::float64), factor), value.dtype());
}

Value import_gemm(const Call& c) {
  if (c.opset() < 29) check_rank(c[0], 2, 2);
  check_rank(c[1], 2, 2);
  const Value product =
      scaled(multiply(c[0], c[1], {c.flag("transA"), c.flag("transB")}), c.real("alpha", 1));
  if (!c.has(2) || c.real("beta", 1) == 0) return cast(product, c[0].dtype());
  if (broadcast_shapes(product.shape(), c[2].shape()) != product.shape() || c[2].dtype() != c[0].dtype()) {
    throw bad_input("cannot add " + to_string(c[2].type()) + " to " + to_string(product.type()));
  }
  return cast(product + scaled(cast(c[2], product.dtype()), c.real("beta", 1)), c[0].dtype());
}

// Gaussian elimination with partial pivoting, unrolled. Each step swaps the row with the largest magnitude in
// the first column to the top, eliminates that column, and continues with the remaining submatrix.
Value import_det(const Call& c) {
  constexpr int64_t kLargest = 256;
  const std::optional<int64_t> size = c[0].extent(-1).as_integer();
  if (!size || *size > kLargest || !c[0].extent(-2).is(*size))
    throw bad_input("it takes square matrices of a fixed size up to " + std::to_string(kLargest));
  Shape shape = c[0].shape();
  shape.resize(shape.size() - 2);
  Value rest = reshape(widened(c[0]), {element_count(shape), *size, *size});
  Value product = add_node(op::Broadcast{{rest.extent(0), 1, 1}}, {rest.scalar(1)});
  for (int64_t left = *size; left > 0; --left) {
    const Value row = iota(rest, 1);
    const Value sizes = call("abs", {slice(rest, 2, 0, 1)});
    const Value best = reduce(call("where", {call("less", {sizes, reduce(sizes, Reduction::max, {1})}),
                                             row.scalar(static_cast<double>(left - 1)), row}),
                              Reduction::min, {1});
    const Value is_best = call("equal", {row, best});
    const Value top = reduce(call("where", {is_best, rest, rest.scalar(0)}), Reduction::sum, {1});
    const Value others =
        slice(call("where", {is_best, slice(rest, 1, 0, 1), rest}), 1, left > 1 ? 1 : 0, left - 1);
    const Value pivot = slice(top, 2, 0, 1);
    product = product * call("where", {call("equal", {best, best.scalar(0)}), pivot, call("neg", {pivot})});
    if (left == 1) break;
    const Value divisor = call("where", {call("equal", {pivot, pivot.scalar(0)}), pivot.scalar(1), pivot});
    rest = slice(others - slice(others, 2, 0, 1) / divisor * top, 2, 1, left - 1);
  }
  return cast(reshape(product, shape), c[0].dtype());
}

Value import_grouped_matmul(const Call& c) {
  check_rank(c[0], 2, 2);
  check_rank(c[1], 3, 3);
  check_rank(c[2], 2, 2);
  const auto chosen = [&](size_t input) { return add_node(op::Gather{0}, {c[input], c[2]}); };
  const Value product = squeeze(multiply(unsqueeze(c[0], {1, 2}), chosen(1), {false, c.flag("transB")}), {2});
  return cast(c.has(3) ? product + cast(chosen(3), product.dtype()) : product, c[0].dtype());
}

}  // namespace

Value multiply(const Value& a, const Value& b, op::MatMul flags) {
  if (a.dtype() == DType::float16 && b.dtype() == a.dtype()) return multiply(widened(a), widened(b), flags);
  flags.transpose_a = flags.transpose_a && a.rank() > 1;
  const Value product =
      add_node(flags, {a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b});
  Integers added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  return squeeze(product, added);
}

OperatorTable matrix_operators() {
  return {
      {"Det", import_det},
      {"Gemm", import_gemm},
      {"GroupedMatMul", import_grouped_matmul},
      {"MatMul", [](const Call& c) { return cast(multiply(c[0], c[1]), c[0].dtype()); }},
  };
}

}  // namespace hone::onnx_import
