// Operators that choose elements by their indices.
#include <algorithm>

#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

int64_t axis_of(const Call& c) { return normalize_axis(c.integer("axis", 0), c[0].rank()); }

// A Gather with one constant index becomes a slice, which moves no data.
Value import_gather(const Call& c) {
  const int64_t axis = axis_of(c);
  Value gathered = add_node(op::Gather{axis}, {c[0], c[1]});
  const std::optional<Tensor> index =
      element_count(c[1].shape()).is(1) ? c.writer().constant_of(c[1].id()) : std::nullopt;
  if (!index) return gathered;
  const Expr extent = c[0].extent(axis);
  const int64_t given = index->integer_at(0);
  if (given >= extent->range.max || given < -extent->range.max)
    throw Unsuited("its index " + std::to_string(given) + " is outside " + to_string(c[0].type()),
                   boolean(false));
  if (given >= extent->range.min || given < -extent->range.min) return gathered;
  return reshape(slice(c[0], axis, given < 0 ? extent + given : given, 1), gathered.shape());
}

Value import_one_hot(const Call& c) {
  const Expr depth =
      is_float(c[1].dtype()) ? Expr(static_cast<int64_t>(std::clamp(c.number(1), -1.0, 1e18))) : c.extent(1);
  const int64_t axis = normalize_axis(c.integer("axis", -1), c[0].rank() + 1);
  const Value values = reshape(c[2], {2});
  Shape shape = c[0].shape();
  shape.insert(shape.begin() + axis, depth);
  return compute("one_hot", c.writer(), {cast(c[0], DType::int64), values}, [&](Definition& d) {
    d.add(map_stage(shape, [&](Indices i) {
      const Expr own = i[axis];
      i.erase(i.begin() + axis);
      return select(equal(d.at(0, i), own) || (boolean(c.opset() >= 11) && equal(d.at(0, i), own - depth)),
                    d.at(1, {1}), d.at(1, {0}));
    }));
  });
}

Value import_trilu(const Call& c) {
  const Value above = iota(c[0], -1) - iota(c[0], -2);
  const Value diagonal = c.has(1) ? reshape(c[1], {}) : above.scalar(0);
  return call("where", {call(c.flag("upper", true) ? "greater_equal" : "less_equal", {above, diagonal}), c[0],
                        c[0].scalar(0)});
}

Value import_reverse_sequence(const Call& c) {
  const int64_t time = normalize_axis(c.integer("time_axis", 0), c[0].rank());
  const int64_t batch = normalize_axis(c.integer("batch_axis", 1), c[0].rank());
  if (time == batch || c[1].shape() != Shape{c[0].extent(batch)})
    throw bad_input("it needs a length for each sequence");
  const Value lengths = checked_up_to(c, c[1], c[0].extent(time), Requirement::length_in_range);
  return compute("reverse", c.writer(), {c[0], lengths}, [&](Definition& d) {
    d.add(map_stage(c[0].shape(), [&](Indices i) {
      const Expr length = min(max(d.at(1, {i[batch]}), 0), c[0].extent(time));
      i[time] = select(i[time] < length, length - 1 - i[time], i[time]);
      return d.at(0, i);
    }));
  });
}

}  // namespace

OperatorTable index_operators() {
  return {
      {"Gather", import_gather},
      {"GatherElements",
       [](const Call& c) { return add_node(op::GatherElements{axis_of(c)}, {c[0], c[1]}); }},
      {"GatherND",
       [](const Call& c) { return add_node(op::GatherND{c.integer("batch_dims", 0)}, {c[0], c[1]}); }},
      {"OneHot", import_one_hot},
      {"ReverseSequence", import_reverse_sequence},
      {"Trilu", import_trilu},
  };
}

}  // namespace hone::onnx_import
