// Sequences and optionals between nodes. They are resolved at import time, and never reach the graph.
#include <fmt/format.h>

#include <utility>

#include "compiler/graph/functions.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

constexpr int64_t kMostParts = 10'000;

// Reads a position in 0..count-1 from `input`; the default is the last. A negative one counts back from
// `length`. `count` is the sequence's length, or one more for an insertion.
int64_t position_of(const Call& c, size_t input, int64_t length, int64_t count) {
  const int64_t given = c.has(input) ? c.extent(input).as_integer().value_or(INT64_MAX) : count - 1;
  if (given < -length || given >= count)
    throw bad_input(fmt::format("its position is outside a sequence of {}", length));
  return given < 0 ? given + length : given;
}

Value import_sequence_at(const Call& c) {
  const int64_t length = std::ssize(c.items(0));
  return c.items(0)[position_of(c, 1, length, length)];
}

Value import_sequence_insert(const Call& c) {
  std::vector<Value> items = c.items(0);
  items.insert(items.begin() + position_of(c, 2, std::ssize(items), std::ssize(items) + 1), c[1]);
  return Value(items);
}

Value import_sequence_erase(const Call& c) {
  std::vector<Value> items = c.items(0);
  items.erase(items.begin() + position_of(c, 1, std::ssize(items), std::ssize(items)));
  return Value(items);
}

Value import_split_to_sequence(const Call& c) {
  const int64_t axis = c.integer("axis", 0);
  const Expr extent = c[0].extent(axis);
  Shape sizes = c.has(1) ? c.extents(1) : Shape{1};
  if (!c.has(1) || c[1].rank() == 0) {
    const Expr each = sizes[0];
    const std::optional<int64_t> count = settle(ceil_div(extent, each)).as_integer();
    if (!count || !holds_always(each > 0)) throw bad_input("its number of parts must be fixed");
    if (*count > kMostParts) throw bad_input(fmt::format("it has more than {} parts", kMostParts));
    sizes.assign(*count, each);
    if (*count > 0) sizes.back() = extent - each * (*count - 1);
  }
  std::vector<Value> items;
  Expr start = 0;
  for (const Expr& size : sizes) {
    const Value part = slice(c[0], axis, std::exchange(start, start + size), size);
    items.push_back(c.has(1) || c.flag("keepdims", true) ? part : squeeze(part, {axis}));
  }
  if (const Expr adds_up = equal(start, extent); !holds_always(adds_up)) {
    throw Unsuited(fmt::format("cannot split {} along axis {} into parts of {}", to_string(c[0].type()), axis,
                               to_string(sizes)),
                   adds_up);
  }
  return Value(items);
}

}  // namespace

// An optional is represented by its element, and an empty one by an undefined Value, like an omitted input.
OperatorTable sequence_operators() {
  return {
      {"ConcatFromSequence",
       [](const Call& c) {
         return (c.flag("new_axis") ? stack : concat)(c.items(0), c.get<int64_t>("axis"));
       }},
      {"Optional", [](const Call& c) { return c.has(0) ? c.any(0) : Value(); }},
      {"OptionalGetElement", [](const Call& c) { return c.any(0); }},
      {"OptionalHasElement", [](const Call& c) { return c.add_constant(scalar_tensor(boolean(c.has(0)))); }},
      {"SequenceAt", import_sequence_at},
      {"SequenceConstruct", [](const Call& c) { return Value(c.all()); }},
      {"SequenceEmpty", [](const Call&) { return Value(std::vector<Value>()); }},
      {"SequenceErase", import_sequence_erase},
      {"SequenceInsert", import_sequence_insert},
      {"SequenceLength", [](const Call& c) { return c.add_extents({c.items(0).size()}, {}); }},
      {"SplitToSequence", import_split_to_sequence},
  };
}

}  // namespace hone::onnx_import
