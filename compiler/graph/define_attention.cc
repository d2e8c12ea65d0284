#include <fmt/format.h>

#include <cmath>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/attention.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"

namespace hone {
namespace {

void check_heads(const Shape& queries, const TensorType& keys, const TensorType& values) {
  const std::string cause = fmt::format("the keys {} and values {} do not suit the queries {}",
                                        to_string(keys), to_string(values), to_string(queries));
  if (rank_of(keys) != 4 || rank_of(values) != 4) throw bad_input(cause);
  const Shape wanted{queries[0], keys.shape[1], values.shape[2], queries[3]};
  if (keys.shape != wanted) throw Unsuited(cause, equal_shapes(keys.shape, wanted));
  if (values.shape[0] != wanted[0] || values.shape[1] != wanted[1] ||
      !static_extents({queries[1], queries[3], keys.shape[1], values.shape[3]}) || keys.shape[1].is(0) ||
      !(queries[1] % keys.shape[1]).is(0))
    throw bad_input(cause);
}

}  // namespace

Expr formula_at(const Stage& stage, const Indices& indices, const Expr& otherwise) {
  return stage.body.defined() ? substitute(stage.body, stage.axes, indices) : otherwise;
}

Expr capped(const op::Attention& op, const Expr& product) {
  return op.cap == 0 ? product : apply(Op::tanh, {product * real(1 / op.cap)}) * real(op.cap);
}

Expr biased(const op::Attention& op, const Expr& score, const Expr& bias) {
  return op.bias_selects ? select(bias <= real(kMasking), bias, score + bias) : score + bias;
}

Expr normalized(const op::Attention& op, const Expr& weighted, const Expr& total) {
  const Expr mean = weighted * (real(1) / total);
  return op.zeroes_nan ? select(total > 0, mean, real(0)) : mean;
}

void op::add_stages(const Attention& op, Definition& d) {
  const Shape shape = op.query.type.shape;
  check_heads(shape, d.inputs[kKeys], d.inputs[kValues]);
  const Expr group = shape[1] / d.inputs[kKeys].shape[1];
  const Expr keys = d.inputs[kKeys].shape[2];
  const Shape rows{shape[0], shape[1], shape[2]};
  const Shape square{shape[0], shape[1], shape[2], keys};
  const auto cached = [&](int64_t input, const Indices& i, const Expr& key, const Expr& k) {
    return cast(DType::float32, d.at(input, {i[0], i[1] / group, key, k}));
  };
  const auto at = [&](int64_t tensor, const Indices& i, const Expr& last = {}) {
    return d.at(tensor, last.defined() ? Indices{i[0], i[1], i[2], last} : Indices{i[0], i[1], i[2]});
  };
  const auto sink = [&](const Indices& i) { return formula_at(op.sink, {i[1]}); };
  const bool has_sink = op.sink.body.defined();

  const int64_t queries =
      d.add(map_stage(shape, [&](const Indices& i) { return formula_at(op.query, i) * real(op.scale); }));
  const int64_t products =
      d.add(reduce_stage(square, Reduction::sum, {shape[3]}, [&](const Indices& i, const Indices& r) {
        return multiply(at(queries, i, r[0]), cached(kKeys, i, i[3], r[0]), op.arithmetic);
      }));
  const int64_t scores = d.add(map_stage(square, [&](const Indices& i) {
    const Expr score = capped(op, d.at(products, i));
    const Expr is_seen =
        i[3] >= formula_at(op.first, {i[0], i[2]}, 0) && i[3] < formula_at(op.end, {i[0], i[2]}, keys);
    return select(is_seen, op.bias.body.defined() ? biased(op, score, formula_at(op.bias, i)) : score,
                  real(-HUGE_VAL));
  }));
  const int64_t peaks =
      d.add(reduce_stage(rows, Reduction::max, {keys}, [&](const Indices& i, const Indices& r) {
        return has_sink ? max(at(scores, i, r[0]), sink(i)) : at(scores, i, r[0]);
      }));
  const auto power = [&](const Expr& score, const Indices& i) {
    return apply(Op::exp, {score - at(peaks, i)});
  };
  const int64_t powers =
      d.add(map_stage(square, [&](const Indices& i) { return power(d.at(scores, i), i); }));
  const int64_t totals = d.add(reduce_stage(
      rows, Reduction::sum, {keys}, [&](const Indices& i, const Indices& r) { return at(powers, i, r[0]); }));
  const Shape result{shape[0], shape[1], shape[2], d.inputs[kValues].shape[3]};
  const int64_t weighted =
      d.add(reduce_stage(result, Reduction::sum, {keys}, [&](const Indices& i, const Indices& r) {
        return at(powers, i, r[0]) * rounded(cached(kValues, i, r[0], i[3]), op.arithmetic);
      }));
  d.add(map_stage(result, [&](const Indices& i) {
    return normalized(op, d.at(weighted, i), has_sink ? at(totals, i) + power(sink(i), i) : at(totals, i));
  }));
}

}  // namespace hone
