// Operators that select some of their input's elements, so that their results' extents depend on data.
#include "compiler/import/control_flow.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/sorting.h"

namespace hone::onnx_import {
namespace {

Value flat(const Value& x) { return reshape(x, {element_count(x.shape())}); }
Value gather(const Value& x, const Value& indices, int64_t axis = 0) {
  return add_node(op::Gather{axis}, {x, indices});
}

// result[places[i]] = values[i], where `places` is a permutation.
Value place_at(const Value& values, const Value& places) {
  const Value column = unsqueeze(values, {1});
  return flat(add_node(op::Scatter{}, {column, places, column}));
}

Value import_non_zero(const Call& c) {
  const Shape shape = c[0].shape();
  const Value found = indices_of_true(flat(cast(c[0], DType::boolean)));
  if (c[0].rank() == 1) return unsqueeze(found, {0});
  return compute("coordinates", c.writer(), {found}, [&](Definition& d) {
    d.add(map_stage({c[0].rank(), found.extent(0)}, [&](const Indices& i) {
      Expr coordinate = 0;
      const Indices all = unflatten(d.at(0, {i[1]}), shape);
      for (int64_t axis = 0; axis < std::ssize(all); ++axis)
        coordinate = select(equal(i[0], axis), all[axis], coordinate);
      return coordinate;
    }));
  });
}

Value import_compress(const Call& c) {
  check_rank(c[1], 1, 1);
  if (c[1].dtype() != DType::boolean)
    throw bad_input("its condition must be bool, not " + to_string(c[1].type()));
  const Value kept = indices_of_true(c[1]);
  return c.has("axis") ? gather(c[0], kept, normalize_axis(c.get<int64_t>("axis"), c[0].rank()))
                       : gather(flat(c[0]), kept);
}

Value order_of_keys(const Value& keys) {
  return squeeze(sorted_indices(unsqueeze(keys, {0}), keys.extent(0), false), {0});
}

// The indices that sort rows [count, width] lexicographically: a stable sort by each column, last to first.
Value order_of_rows(const Value& rows) {
  const Value keys = rows.dtype() == DType::boolean ? cast(rows, DType::uint8) : rows;
  const LoopHead head{rows.extent(1), {flat(iota(rows, 0))}, {reverse(transpose(keys, {1, 0}), 0)}};
  return scan(rows.writer(), head, [](const Expr&, const Values& order, const Values& column) {
    return Iteration{{gather(order[0], order_of_keys(gather(column[0], order[0])))}};
  })[0];
}

// The indices at which runs of equal rows start in `sorted`. All NaNs count as equal.
Value starts_of_groups(const Value& sorted) {
  const Value differences = compute("differs", sorted.writer(), {sorted}, [&](Definition& d) {
    const int64_t counts = d.add(reduce_stage(
        {sorted.extent(0)}, Reduction::max, {sorted.extent(1)}, [&](const Indices& i, const Indices& r) {
          const Expr own = d.at(0, {i[0], r[0]});
          const Expr before = read_or(d, 0, {i[0] - 1, r[0]}, own);
          return select(equal(own, before) || (!equal(own, own) && !equal(before, before)), 0, 1);
        }));
    d.add(map_stage({sorted.extent(0)}, [&](const Indices& i) { return i[0] < 1 || d.at(counts, i) > 0; }));
  });
  return indices_of_true(differences);
}

// Sorts the rows, and takes each run of equal rows as a group. For 5 2 5, `order` is 1 0 2 and `starts` is 0
// 1, so the groups first occur at 1 and 0, and their sizes are 1 and 2.
Outputs import_unique(const Call& c) {
  const Value x = c.has("axis") ? c[0] : flat(c[0]);
  const int64_t axis = normalize_axis(c.integer("axis", 0), x.rank());
  const Expr count = x.extent(axis);
  Shape others = x.shape();
  others.erase(others.begin() + axis);
  const Value rows = reshape(move_axis(x, axis, 0), {count, element_count(others)});
  const Value order = order_of_rows(rows);
  const Value starts = starts_of_groups(gather(rows, order));

  Value firsts = gather(order, starts);
  Value sizes = compute("group_sizes", c.writer(), {starts}, [&](Definition& d) {
    d.add(map_stage(starts.shape(),
                    [&](const Indices& i) { return read_or(d, 0, {i[0] + 1}, count) - d.at(0, i); }));
  });
  Value groups = compute("groups", c.writer(), {starts}, [&](Definition& d) {
    d.add(map_stage({count}, [&](const Indices& i) { return count_at_most(d, 0, i[0]) - 1; }));
  });
  if (!c.flag("sorted", true)) {
    const Value by_appearance = order_of_keys(firsts);
    groups = gather(place_at(iota(firsts, 0), by_appearance), groups);
    sizes = gather(sizes, by_appearance);
    firsts = gather(firsts, by_appearance);
  }
  return {gather(x, firsts, axis), firsts, place_at(groups, order), sizes};
}

}  // namespace

OperatorTable selection_operators() {
  return {{"Compress", import_compress}, {"NonZero", import_non_zero}, {"Unique", import_unique}};
}

}  // namespace hone::onnx_import
