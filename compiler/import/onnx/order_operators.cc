// Operators that go by the order of the elements along an axis: arg-max, top-k and running totals.
#include <bit>

#include "compiler/graph/functions.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/rows.h"

namespace hone::onnx_import {
namespace {

Indices with(Indices indices, int64_t axis, const Expr& index) {
  indices[axis] = index;
  return indices;
}

// NaN counts as the extreme, as in NumPy.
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
  if (!holds_always(has_elements)) throw unsuited("its axis is empty", has_elements);
  const Value found = arg_extreme(c[0], axis, extreme, c.flag("select_last_index"));
  return c.flag("keepdims", true) ? found : squeeze(found, {axis});
}

Value hardmax(const Value& x, int64_t axis) {
  return cast(call("equal", {arg_extreme(x, axis, Reduction::max, false), iota(x, axis)}), x.dtype());
}

// Each step takes in what lies twice as far back, so there are log2(length) of them.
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

// One level of a merge sort of indices into `keys` [rows, length]. `runs` is [rows, count, size], and of each
// pair of runs the first `kept` are left. Each place finds by bisection how many of those before it come from
// the left.
Value merge_runs(const Value& keys, const Value& runs, int64_t kept, bool largest) {
  const Expr size = runs.extent(2);
  const Expr absent = keys.extent(1);
  return compute("merge", keys.writer(), {keys, runs}, [&](Definition& d) {
    d.add(
        map_stage({runs.extent(0), ceil_div(runs.extent(1), 2), min(2 * size, kept)}, [&](const Indices& i) {
          const auto entry = [&](int64_t side, const Expr& place) {
            return read_or(d, 1, {i[0], 2 * i[1] + side, place}, absent);
          };
          // A tie goes to the left, whose indices are lower. NaN is larger than any number.
          const auto left_wins = [&](const Expr& left, const Expr& right) {
            const auto key = [&](const Expr& index) {
              return read_or(d, 0, {i[0], index}, integer(0, {keys.dtype()}));
            };
            const Expr high = key(largest ? left : right);
            const Expr low = key(largest ? right : left);
            return right >= absent || (left < absent && (low <= high || !equal(high, high)));
          };
          Expr taken = 0;
          for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size->integer)));
               step > 0; step /= 2) {
            const Expr more = taken + step;
            taken = select(more <= min(i[2], size) && left_wins(entry(0, more - 1), entry(1, i[2] - more)),
                           more, taken);
          }
          const Expr left = entry(0, taken);
          const Expr right = entry(1, i[2] - taken);
          return select(left_wins(left, right), left, right);
        }));
  });
}

Outputs import_top_k(const Call& c) {
  const int64_t axis = normalize_axis(c.integer("axis", -1), c[0].rank());
  const Shape counts = c.opset() < 10 ? Shape{c.get<int64_t>("k")} : c.extents(1);
  const Expr length = c[0].extent(axis);
  const Expr fits = counts.size() == 1 ? counts[0] >= 0 && counts[0] <= length : boolean(false);
  if (!holds_always(fits)) throw unsuited("k must be from 0 to " + to_string(length), fits);
  const Value moved = move_axis(c[0], axis, -1);
  Shape shape = moved.shape();
  shape.pop_back();
  const Value keys = reshape(moved, {element_count(shape), length});

  Value runs = compute("range", c.writer(), {}, [&](Definition& d) {
    d.add(map_stage({keys.extent(0), length->range.max, 1}, [](const Indices& i) { return i[1]; }));
  });
  while (runs.extent(1)->integer > 1)
    runs = merge_runs(keys, runs, std::max<int64_t>(counts[0]->range.max, 1), c.flag("largest", true));
  shape.push_back(counts[0]);
  const Value indices = move_axis(reshape(slice(runs, 2, 0, counts[0]), shape), -1, axis);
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
