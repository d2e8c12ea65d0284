// Matrix products.
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

// A vector is one row on the left and one column on the right, and that axis then leaves the result.
Value import_matmul(const Call& c) {
  const Value& a = c[0];
  const Value& b = c[1];
  const Value product =
      add_node(op::MatMul{}, {a.rank() == 1 ? unsqueeze(a, {0}) : a, b.rank() == 1 ? unsqueeze(b, {1}) : b});
  Integers added;
  if (a.rank() == 1) added.push_back(-2);
  if (b.rank() == 1) added.push_back(-1);
  return squeeze(product, added);
}

Value scaled(const Value& value, double factor) {
  if (factor == 1) return value;
  if (is_float(value.dtype())) return value * value.scalar(factor);
  return cast(scaled(cast(value, DType::float64), factor), value.dtype());
}

Value import_gemm(const Call& c) {
  check_rank(c[0], 2, 2);
  check_rank(c[1], 2, 2);
  const Value product =
      scaled(add_node(op::MatMul{c.flag("transA"), c.flag("transB")}, {c[0], c[1]}), c.real("alpha", 1));
  if (!c.has(2) || c.real("beta", 1) == 0) return product;
  if (broadcast_shapes(product.shape(), c[2].shape()) != product.shape()) {
    throw bad_input("cannot add " + to_string(c[2].type()) + " to " + to_string(product.type()));
  }
  return product + scaled(c[2], c.real("beta", 1));
}

}  // namespace

OperatorTable matrix_operators() { return {{"Gemm", import_gemm}, {"MatMul", import_matmul}}; }

}  // namespace hone::onnx_import
