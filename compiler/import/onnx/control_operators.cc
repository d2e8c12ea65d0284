// If, Loop and Scan.
#include <algorithm>

#include "compiler/graph/functions.h"
#include "compiler/import/control_flow.h"
#include "compiler/import/found_extents.h"
#include "compiler/import/onnx/operator_table.h"

namespace hone::onnx_import {
namespace {

Outputs import_if(const Call& c) {
  return branch(
      c.writer(), condition_in(c[0]), [&] { return c.run_body("then_branch", {}); },
      [&] { return c.run_body("else_branch", {}); });
}

// A body's outputs are the loop-carried values, followed by the scan outputs that are collected over
// iterations.
Iteration split_results(const Values& results, size_t carried) {
  if (results.size() < carried) throw bad_input("its body has too few outputs");
  const auto middle = results.begin() + static_cast<int64_t>(carried);
  return {{results.begin(), middle}, {middle, results.end()}};
}

// Tries in order: a run-time loop that needs no --max-extent, full unrolling, and a run-time loop whose
// iterations or carried shapes are bounded by --max-extent.
Values run_or_unroll(const Call& c, LoopHead head, const LoopBody& body) {
  GraphWriter& writer = c.writer();
  const auto run = [&] { return scan(writer, head, body); };
  if (head.limit.defined()) {
    if (std::optional<Values> results = try_writing(writer, run)) return *results;
  }
  if (std::optional<Values> results = try_writing(writer, [&] { return unroll(writer, head, body); }))
    return *results;
  if (std::ranges::any_of(head.carried, [](const Value& value) { return value.items() != nullptr; }))
    throw bad_input("it carries a sequence, so its iterations must follow from constants, and be at most " +
                    std::to_string(kMostIterationsUnrolled));
  head.may_vary = true;
  return loop(writer, head, body);
}

// Exporters use the largest int32 or int64 as the trip count of a while loop, so that counts as no limit.
LoopHead head_of(const Call& c) {
  constexpr int64_t kEndless = INT32_MAX;
  LoopHead head{.starts = c.has(1) ? condition_in(c[1]) : boolean(true)};
  if (!c.has(0) || (c.writer().is_constant(c[0].id()) && c.number(0) >= kEndless)) return head;
  head.is_limit_far = c.has(1) && !c.writer().elements_of(c[0].id());
  const Value count = add_node(clip_function(c[0].dtype(), 0, kEndless), {c[0]});
  head.limit = head.is_limit_far ? extent_in(count, 0, kEndless) : extent_in(count);
  return head;
}

Outputs import_loop(const Call& c) {
  LoopHead head = head_of(c);
  for (size_t input = 2; input < c.input_count(); ++input) head.carried.push_back(c.any(input));
  const std::vector<Declaration> declared = c.get<std::shared_ptr<const Body>>("body")->inputs;
  const bool counts_in_a_list = !declared.empty() && declared[0].shape.value_or(DeclaredShape()).size() == 1;
  return run_or_unroll(c, head, [&](const Expr& number, const Values& carried, const Values&) {
    // Clamp the counter: its range alone does not prove that it stays below a dynamic limit.
    const Expr counter =
        head.limit.defined() && !head.is_limit_far ? settle(max(min(number, head.limit - 1), 0)) : number;
    const Value yes = cast(c.add_extents({1}, c.has(1) ? c[1].shape() : Shape()), DType::boolean);
    Values arguments{as_assumed(c.writer(), c.add_extents({counter}, counts_in_a_list ? Shape{1} : Shape())),
                     yes};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const std::string name = c.writer().name();
    Iteration iteration = split_results(c.run_body("body", arguments), 1 + carried.size());
    c.writer().set_name(name);
    // Even with no `cond` input, ONNX Runtime and ONNX's reference obey the body's condition.
    iteration.continues = condition_in(c.with(iteration.carried, c.opset())[0]);
    if (!head.limit.defined() && !c.has(1) && !number.as_integer() && iteration.continues.is(1))
      throw bad_input("it has no end");
    iteration.carried.erase(iteration.carried.begin());
    return iteration;
  });
}

Outputs import_scan(const Call& c) {
  if (c.opset() < 9) throw bad_input("it is supported from opset 9 on");
  const Values inputs = c.all();
  const int64_t scanned = c.get<int64_t>("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    throw bad_input("num_scan_inputs does not suit its inputs");
  const auto entry = [&](const char* attribute, size_t k) {
    const Integers values = c.integers(attribute, {});
    return k < values.size() ? values[k] : 0;
  };
  LoopHead head{.carried = {inputs.begin(), inputs.end() - scanned}};
  for (const Value& input : std::span(inputs).last(scanned)) {
    const size_t k = head.scanned.size();
    const Value rows = move_axis(input, entry("scan_input_axes", k), 0);
    head.scanned.push_back((entry("scan_input_directions", k) != 0 ? reverse(rows, 0) : rows)
                               .with_narrow_type(input.narrow_type()));
    head.limit = head.scanned[0].extent(0);
    if (rows.extent(0) != head.limit)
      throw Unsuited("the inputs that it scans differ in length", equal(rows.extent(0), head.limit));
  }
  Values results = run_or_unroll(c, head, [&](const Expr&, Values arguments, const Values& rows) {
    arguments.insert(arguments.end(), rows.begin(), rows.end());
    return split_results(c.run_body("body", arguments), head.carried.size());
  });
  for (size_t k = 0; head.carried.size() + k < results.size(); ++k) {
    Value& all = results[head.carried.size() + k];
    all = move_axis(entry("scan_output_directions", k) != 0 ? reverse(all, 0) : all, 0,
                    entry("scan_output_axes", k))
              .with_narrow_type(all.narrow_type());
  }
  return results;
}

}  // namespace

OperatorTable control_operators() {
  return {{"If", import_if}, {"Loop", import_loop}, {"Scan", import_scan}};
}

}  // namespace hone::onnx_import
