// Pooling operators.
#include <algorithm>

#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/windows.h"

namespace hone::onnx_import {
namespace {

// With SAME padding the output size does not depend on ceil_mode, so the flag is dropped.
op::Pool pool_over(const Call& c, op::PoolKind kind, const op::Window& window) {
  return {kind, c.get<Integers>("kernel_shape"), window, c.flag("ceil_mode") && !pads_to_same(c),
          c.flag("count_include_pad")};
}

// May replace `data` with a padded copy. The fill is the identity of the pool's maximum or sum.
op::Pool read_pool(const Call& c, op::PoolKind kind, Value& data) {
  const Expr fill = identity_of(kind == op::PoolKind::max ? Reduction::max : Reduction::sum, {data.dtype()});
  return pool_over(c, kind, read_window(c, c.get<Integers>("kernel_shape"), data, fill));
}

Value pool(const Call& c, op::PoolKind kind, Value data) {
  const op::Pool read = read_pool(c, kind, data);
  return add_node(read, {data});
}

// MaxPool's Indices output: the flat index in the whole input of each window's first maximum.
Value positions_of_maxima(const Call& c, const op::Pool& pool, const Value& maxima) {
  const Shape data = c[0].shape();
  const Shape kernel = shape_of(pool.kernel);
  const auto source = [&](Indices i, const Indices& tap) {
    for (size_t k = 0; k < tap.size(); ++k)
      i[k + 2] =
          i[k + 2] * pool.window.strides[k] - pool.window.pads_before[k] + tap[k] * pool.window.dilations[k];
    return i;
  };
  return compute("pool_indices", c.writer(), {c[0], maxima}, [&](Definition& d) {
    const int64_t first =
        d.add(reduce_stage(maxima.shape(), Reduction::min, kernel, [&](const Indices& i, const Indices& r) {
          const Expr tap = read_or(d, 0, source(i, r), integer(0, {c[0].dtype()}));
          const Expr found = is_inside(source(i, r), data) && (equal(tap, d.at(1, i)) || !equal(tap, tap));
          return select(found, flatten(r, kernel), element_count(kernel) - 1);
        }));
    d.add(map_stage(maxima.shape(), [&](const Indices& i) {
      Indices at = source(i, unflatten(d.at(first, i), kernel));
      Shape extents = data;
      if (c.flag("storage_order")) {
        std::reverse(at.begin() + 2, at.end());
        std::reverse(extents.begin() + 2, extents.end());
      }
      return flatten(at, extents);
    }));
  });
}

Outputs import_max_pool(const Call& c) {
  if (!c.wants_output(1)) return pool(c, op::PoolKind::max, c[0]);
  const op::Pool unshifted = pool_over(c, op::PoolKind::max, read_window(c, c.get<Integers>("kernel_shape")));
  const Value maxima = add_node(unshifted, {c[0]});
  return {maxima, positions_of_maxima(c, unshifted, maxima)};
}

Value import_average_pool(const Call& c) {
  Value data = widened(c[0]);
  const op::Pool read = read_pool(c, op::PoolKind::average, data);
  Value average = add_node(read, {data});
  // The pool has counted padding that was copied into the data. To undo that, divide by the pooled average of
  // ones, which is the fraction of each window that is not padding.
  if (data.shape() != c[0].shape() && !read.count_include_pad)
    average = average / pool(c, op::PoolKind::average, plane_of_ones(widened(c[0])));
  return cast(average, c[0].dtype());
}

Value lp_norm(const Call& c, const std::function<Value(const Value&)>& sum) {
  const auto p = static_cast<double>(c.integer("p", 2));
  // High powers of ordinary values overflow float32.
  const Value x = p > 2 ? cast(widened(c[0]), DType::float64) : widened(c[0]);
  return cast(call("pow", {sum(call("pow", {call("abs", {x}), x.scalar(p)})), x.scalar(1 / p)}),
              c[0].dtype());
}

// The window sums reuse the first stage of an average pool's definition.
Value import_lp_pool(const Call& c) {
  return lp_norm(c, [&](Value x) {
    const op::Pool read = read_pool(c, op::PoolKind::average, x);
    return compute("pool_sum", c.writer(), {x},
                   [&](Definition& d) { d.add(define(read, d.inputs).stages[0]); });
  });
}

Integers spatial_axes(const Value& x) {
  check_rank(x, 2, kMaxRank);
  return axes_from(2, x.rank());
}

}  // namespace

OperatorTable pool_operators() {
  return {
      {"AveragePool", import_average_pool},
      {"GlobalAveragePool",
       [](const Call& c) { return cast(mean(widened(c[0]), spatial_axes(c[0])), c[0].dtype()); }},
      {"GlobalLpPool",
       [](const Call& c) {
         return lp_norm(c, [](const Value& x) { return reduce(x, Reduction::sum, spatial_axes(x)); });
       }},
      {"GlobalMaxPool", [](const Call& c) { return reduce(c[0], Reduction::max, spatial_axes(c[0])); }},
      {"LpPool", import_lp_pool},
      {"MaxPool", import_max_pool},
  };
}

}  // namespace hone::onnx_import
