// Branches, loops and sequences, all of which are settled while the model is imported.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/shape_arithmetic.h"

namespace hone::onnx_import {
namespace {

bool holds(const Value& condition) {
  const std::optional<std::vector<Expr>> known = condition.writer().elements_of(condition.id());
  if (!known || known->size() != 1)
    throw bad_input("its condition must follow from constants and input shapes");
  const Expr is_true = in_index_arithmetic(cast(DType::boolean, known->front()));
  if (is_true.as_integer()) return is_true.is(1);
  const std::vector<Expr>& dims = condition.writer().graph().dims;
  const bool at_largest = substitute(is_true, dims, shape_of(largest_dims(dims))).is(1);
  throw unsuited("its condition, " + to_string(is_true) + ", must be the same at every size",
                 at_largest ? is_true : !is_true);
}

Outputs import_if(const Call& c) { return c.run_body(holds(c[0]) ? "then_branch" : "else_branch", {}); }

void check_iterations(int64_t count) {
  if (count > kMaxSteps) throw bad_input(fmt::format("it runs more than {} times", kMaxSteps));
}

// A body gives its next state, and then values that are collected over the iterations.
struct Iteration {
  Outputs state;
  std::vector<std::vector<Value>> collected;

  void take(const Outputs& results) {
    if (results.size() < state.size()) throw bad_input("its body has too few outputs");
    std::copy_n(results.begin(), state.size(), state.begin());
    collected.resize(results.size() - state.size());
    for (size_t k = 0; k < collected.size(); ++k) collected[k].push_back(results[state.size() + k]);
  }
};

Outputs import_loop(const Call& c) {
  Iteration loop{Outputs(c.has(1) ? c[1] : cast(c.add_extents({1}, {}), DType::boolean)), {}};
  for (size_t input = 2; input < c.input_count(); ++input) loop.state.push_back(c.any(input));
  for (int64_t count = 0;
       (!c.has(0) || static_cast<double>(count) < c.number(0)) && (!c.has(1) || holds(loop.state[0]));
       ++count) {
    check_iterations(count + 1);
    std::vector<Value> arguments = loop.state;
    arguments.insert(arguments.begin(), c.add_extents({count}, {}));
    loop.take(c.run_body("body", arguments));
  }
  loop.state.erase(loop.state.begin());
  for (const std::vector<Value>& values : loop.collected) loop.state.push_back(stack(values, 0));
  return loop.state;
}

Outputs import_scan(const Call& c) {
  if (c.opset() < 9) throw bad_input("it is supported from opset 9 on");
  const std::vector<Value> inputs = c.all();
  const int64_t scanned = c.get<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    throw bad_input("num_scan_inputs does not suit its inputs");
  const auto entry = [&](const char* attribute, size_t k) {
    const Integers values = c.integers(attribute, {});
    return k < values.size() ? values[k] : 0;
  };
  const auto first = inputs.end() - scanned;
  const Expr length = first->extent(entry("scan_input_axes", 0));
  if (!length.as_integer()) throw bad_input("the axis that it scans cannot be dynamic");
  check_iterations(length->integer);

  Iteration scan{{inputs.begin(), first}, {}};
  for (int64_t step = 0; step < length->integer; ++step) {
    std::vector<Value> arguments = scan.state;
    for (int64_t k = 0; k < scanned; ++k) {
      const int64_t axis = entry("scan_input_axes", k);
      arguments.push_back(
          squeeze(slice(first[k], axis, entry("scan_input_directions", k) != 0 ? length - 1 - step : step, 1),
                  {axis}));
    }
    scan.take(c.run_body("body", arguments));
  }
  for (size_t k = 0; k < scan.collected.size(); ++k) {
    if (entry("scan_output_directions", k) != 0) std::ranges::reverse(scan.collected[k]);
    scan.state.push_back(stack(scan.collected[k], entry("scan_output_axes", k)));
  }
  return scan.state;
}

// Among `count` places.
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
    check_iterations(*count);
    sizes.assign(*count, each);
    if (*count > 0) sizes.back() = extent - each * (*count - 1);
  }
  std::vector<Value> items;
  Expr start = 0;
  for (const Expr& size : sizes) {
    const Value part = slice(c[0], axis, std::exchange(start, start + size), size);
    items.push_back(c.has(1) || c.flag("keepdims", true) ? part : squeeze(part, {axis}));
  }
  return Value(items);
}

}  // namespace

OperatorTable control_operators() {
  return {
      {"ConcatFromSequence",
       [](const Call& c) {
         return (c.flag("new_axis") ? stack : concat)(c.items(0), c.get<int64_t>("axis"));
       }},
      {"If", import_if},
      {"Loop", import_loop},
      {"Scan", import_scan},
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
