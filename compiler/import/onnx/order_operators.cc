// Operators that depend on the order of the elements along an axis: arg-max, top-k and cumulative sums.
#include "compiler/graph/functions.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/rows.h"
#include "compiler/import/onnx/safeguards.h"
#include "compiler/import/onnx/sorting.h"

namespace hone::onnx_import {
namespace {

Indices with(Indices indices, int64_t axis, const Expr& index) {
  indices[axis] = index;
  return indices;
}

// ArgMax or ArgMin, where NaN counts as the extreme, as in NumPy. One min-reduction finds the index: a NaN
// ranks as its position, an extreme element as length + its position, and any other as 2 * length.
Value arg_extreme(const Value& x, int64_t axis, Reduction extreme, bool last) {
  const Value best = reduce(x, extreme, {axis});
  const Expr length = x.extent(axis);
  return compute("arg_extreme", x.writer(), {x, best}, [&](Definition& d) {
    const int64_t ranked =
        d.add(reduce_stage(best.shape(), Reduction::min, {length}, [&](const Indices& i, const Indices& r) {
          const Expr value = d.at(0, with(i, axis, r[0]));
          const Expr place = last ? length - 1 - r[0] : r[0];
          return select(!equal(value, value), place,
                        select(equal(value, d.at(1, i)), length + place, 2 * length));
        }));
    d.add(map_stage(best.shape(), [&](const Indices& i) {
      const Expr rank = d.at(ranked, i);
      const Expr place = select(rank < length, rank, rank - length);
      return last ? length - 1 - place : place;
    }));
  });
}

template <Reduction extreme>
Value import_arg(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", 0), c[0].rank());
  const Expr has_elements = c[0].extent(axis) > 0;
  if (!holds_always(has_elements)) throw Unsuited("its axis is empty", has_elements);
  const Value found = arg_extreme(c[0], axis, extreme, c.flag("select_last_index"));
  return c.flag("keepdims", true) ? found : squeeze(found, {axis});
}

Value hardmax(const Value& x, int64_t axis) {
  return cast(call("equal", {arg_extreme(x, axis, Reduction::max, false), iota(x, axis)}), x.dtype());
}

// A Hillis-Steele prefix scan: each of the log2(length) steps combines every element with the one 1, 2, 4...
// positions before it.
Value running_total(const Call& c, int64_t axis, Reduction identity,
                    const std::function<Expr(const Expr&, const Expr&)>& join) {
  axis = normalize_axis(axis, c[0].rank());
  const int64_t direction = c.flag("reverse") ? 1 : -1;
  Value total = c[0].dtype() == DType::float16 ? cast(c[0], DType::float32) : c[0];
  const auto step = [&](int64_t distance, bool keeps_own) {
    total = compute("scan", c.writer(), {total}, [&](Definition& d) {
      d.add(map_stage(total.shape(), [&](const Indices& i) {
        const Expr other = read_or(d, 0, with(i, axis, i[axis] + direction * distance),
                                   identity_of(identity, {total.dtype()}));
        return keeps_own ? join(other, d.at(0, i)) : other;
      }));
    });
  };
  if (c.flag("exclusive")) step(1, false);
  for (int64_t distance = 1; distance < total.extent(axis)->range.max; distance *= 2) step(distance, true);
  return cast(total, c[0].dtype());
}

template <Reduction kind>
Value import_running(const Call& c) {
  return running_total(c, c.extent(1).as_integer().value_or(INT64_MAX), kind,
                       [](const Expr& a, const Expr& b) { return combine(kind, a, b); });
}

Value import_log_cum_sum_exp(const Call& c) {
  check_float(c[0]);
  return running_total(c, c.integer("axis", 0), Reduction::max, [](const Expr& a, const Expr& b) {
    const Expr gap = select(equal(a, b), 0, apply(Op::abs, {a - b}));
    return max(a, b) + apply_formula(function_named("softplus", a->type.dtype), {-gap});
  });
}

Outputs import_top_k(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", -1), c[0].rank());
  const Expr length = c[0].extent(axis);
  const Shape counts = c.opset() < 10 ? Shape{c.get<int64_t>("k")} : known_extents_in(c[1]);
  Expr count = counts.size() == 1 ? counts[0] : -1;
  if (!count.defined()) {
    const Value checked = checked_up_to(c, c[1], length, Requirement::length_in_range);
    count = settle(min(extent_in(checked, 0, range_over_sizes(length).max), length));
  }
  const Expr fits = count >= 0 && count <= length;
  if (!holds_always(fits) && depends_on_data(c.writer().graph(), fits) && dimensions_in(fits).size() > 1) {
    check_at_run_time(cast(c.add_extents({select(fits, 1, 0)}, {}), DType::boolean),
                      Requirement::length_in_range);
    count = settle(min(max(count, 0), length));
  } else if (!holds_always(fits)) {
    throw Unsuited("k must be from 0 to " + to_string(length), fits);
  }
  const Value moved = move_axis(c[0], axis, -1);
  Shape shape = moved.shape();
  shape.pop_back();
  const Value keys = reshape(moved, {element_count(shape), length});
  shape.push_back(count);
  const Value indices =
      move_axis(reshape(sorted_indices(keys, count, c.flag("largest", true)), shape), -1, axis);
  return {add_node(op::GatherElements{axis}, {c[0], indices}), indices};
}

}  // namespace

OperatorTable order_operators() {
  return {
      {"ArgMax", import_arg<Reduction::max>},
      {"ArgMin", import_arg<Reduction::min>},
      {"CumProd", import_running<Reduction::product>},
      {"CumSum", import_running<Reduction::sum>},
      {"Hardmax", [](const Call& c) { return along_rows(c, hardmax); }},
      {"LogCumSumExp", import_log_cum_sum_exp},
      {"TopK", import_top_k},
  };
}

}  // namespace hone::onnx_import
