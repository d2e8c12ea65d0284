#include <fmt/format.h>

#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "support/error.h"

namespace hone::op {
namespace {

// An operand as a batch of matrices, after its optional transpose.
struct Matrices {
  Shape batch;
  Expr rows;
  Expr columns;
  bool transposed = false;

  Indices indices(const Indices& result_batch, const Expr& row, const Expr& column) const {
    Indices all = broadcast_indices(result_batch, batch);
    all.push_back(transposed ? column : row);
    all.push_back(transposed ? row : column);
    return all;
  }
};

Matrices matrices_of(const TensorType& type, bool transposed) {
  if (rank_of(type) < 2) throw bad_input(fmt::format("{} is not a matrix", to_string(type)));
  const auto last = type.shape.end() - 2;
  return {Shape(type.shape.begin(), last), last[transposed ? 1 : 0], last[transposed ? 0 : 1], transposed};
}

}  // namespace

void add_stages(const MatMul& op, Definition& definition) {
  const Inputs& inputs = definition.inputs;
  check_factors(inputs, op.arithmetic);
  const Matrices a = matrices_of(inputs[0], op.transpose_a);
  const Matrices b = matrices_of(inputs[1], op.transpose_b);
  if (a.columns != b.rows) {
    throw Unsuited(
        fmt::format("cannot multiply {} by {}: the inner extents {} and {} differ", to_string(inputs[0]),
                    to_string(inputs[1]), to_string(a.columns), to_string(b.rows)),
        equal(a.columns, b.rows));
  }
  Shape shape = broadcast_shapes(a.batch, b.batch);
  shape.push_back(a.rows);
  shape.push_back(b.columns);
  definition.add(reduce_stage(shape, Reduction::sum, {a.columns}, [&](const Indices& i, const Indices& r) {
    const Indices batch(i.begin(), i.end() - 2);
    const Expr& row = i[i.size() - 2];
    Expr product = multiply(definition.at(0, a.indices(batch, row, r[0])),
                            definition.at(1, b.indices(batch, r[0], i.back())), op.arithmetic);
    if (op.arithmetic != Arithmetic::byte_blocks) return product;
    const Expr length = a.columns / inputs[2].shape.back();
    const Expr block = r[0] / length;
    const Expr start = select(equal(r[0] % length, 0), definition.at(4, {block, i.back()}), 0);
    return cast(DType::float32, product + start) * definition.at(3, {block, i.back()}) *
           definition.at(2, a.indices(batch, row, block));
  }));
}

}  // namespace hone::op
