// A body is written into a Draft, and is rewritten until two things settle:
//
// Assumptions. If an operator in the body needs a size constraint, such as count >= 1, the body is written
// again with max(count, 1) for count, and with a run-time check that the two are equal.
//
// Carried shapes. If `may_vary` is set and a loop's body turns a carried [1, 4] into [2, 4], the first extent
// becomes a found dimension d, and the body is written again for [d, 4]. This repeats until every extent that
// changes is such a dimension.
#include "compiler/import/control_flow.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/draft.h"
#include "compiler/import/found_extents.h"

namespace hone {
namespace {

using Origin = SizeRule::Origin;

constexpr int64_t kLongestShortLoop = 2;

// Adds an If or a Loop, and a Result node for each of its results. Constraints inferred for the `found`
// dimensions that it sets are checked at run time, after the node.
Values add_with_results(GraphWriter& writer, const auto& op, const std::vector<NodeId>& inputs,
                        const Values& like, const std::vector<Expr>& found) {
  const NodeId node = writer.add(op, inputs);
  SizeOfDims learned{found, {}};
  for (const Expr& dim : found)
    check_at_run_time(writer, equal(dim, learned.values.emplace_back(writer.rules().extent_of(dim->name))));
  Values results;
  for (const TensorType& type : op.results.types) {
    const Value result(writer, writer.add(op::Result{std::ssize(results), type}, {node}));
    results.push_back(with_extents(result, learned).with_narrow_type(like[results.size()].narrow_type()));
  }
  return results;
}

// Calls `write` on a fresh draft, and retries with one more size assumption each time that it throws
// Unsuited. `is_local` picks the rules that the body may assume. The others propagate, and constrain the
// whole model.
void write_body(GraphWriter& writer, const std::function<bool(const Expr& rule)>& is_local,
                const std::function<void(Draft& draft)>& write) {
  constexpr size_t kMostAssumptions = 16;
  for (std::vector<SizeOfDims> assumed;;) {
    Draft draft(writer);
    try {
      for (const SizeOfDims& own : assumed) {
        check_at_run_time(writer, equal_shapes(own.dims, own.values));
        writer.facts().assumed.push_back(own);
      }
      write(draft);
      return;
    } catch (const Unsuited& error) {
      if (draft.owns(error.rule()) || !is_local(error.rule()) || assumed.size() == kMostAssumptions) throw;
      const std::optional<SizeOfDims> narrowed = writer.rules().narrow_locally(error);
      if (!narrowed) throw;
      assumed.push_back(*narrowed);
    }
  }
}

struct Branch {
  Values results;
  CutOut body;
};

// Returns the written branch, or the error if the branch is invalid at every size.
std::variant<Branch, Unsuited> write_branch(GraphWriter& writer, const std::function<Values()>& write) {
  Branch written;
  try {
    write_body(
        writer, [](const Expr&) { return true; },
        [&](Draft& draft) {
          written.results = write();
          written.body = draft.cut_out(written.results);
        });
  } catch (const Unsuited& error) {
    if (!holds_always(!error.rule())) throw;
    return error;
  }
  return written;
}

// The error for branches whose results differ in type or rank. If the condition depends only on dynamic
// dimensions, the error's rule keeps the sizes that take the same branch as the largest sizes do.
Unsuited mismatch(GraphWriter& writer, const Expr& condition, const std::string& cause) {
  const Graph& graph = writer.graph();
  if (depends_on_data(graph, condition)) return {cause, boolean(false)};
  const bool at_largest = substitute(condition, graph.dims, shape_of(largest_dims(graph.dims))).is(1);
  return {cause + ", so its condition, " + to_string(condition) + ", must be the same at every size",
          at_largest ? condition : !condition};
}

// The If's result types. An extent that differs between the branches becomes a select on the condition, or a
// found dimension if it depends on one that is set inside a branch.
op::Results merge(GraphWriter& writer, const Expr& condition, const Values& then, const Values& otherwise,
                  const Draft& both) {
  if (then.size() != otherwise.size()) throw bad_input("its branches differ in their number of outputs");
  op::Results results;
  std::vector<std::pair<Expr, Expr>> pairs;  // The two branches' extents for each varying dimension.
  for (size_t k = 0; k < then.size(); ++k) {
    if (then[k].dtype() != otherwise[k].dtype() || then[k].rank() != otherwise[k].rank())
      throw mismatch(
          writer, condition,
          "its branches give " + to_string(then[k].type()) + " and " + to_string(otherwise[k].type()));
    Shape& shape = results.types.emplace_back(then[k].type()).shape;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const std::pair pair(shape[axis], otherwise[k].extent(axis));
      if (pair.first == pair.second) continue;
      if (!both.owns(pair.first) && !both.owns(pair.second)) {
        shape[axis] = writer.extent_of(select(condition, pair.first, pair.second));
        continue;
      }
      const auto known = std::ranges::find(pairs, pair) - pairs.begin();
      if (known == std::ssize(pairs)) {
        pairs.push_back(pair);
        results.varying.push_back(add_found_dimension(
            writer, Origin::result,
            std::max(range_over_sizes(pair.first).max, range_over_sizes(pair.second).max)));
      }
      shape[axis] = results.varying[known];
    }
  }
  return results;
}

// Replaces each carried extent that the body changed with a varying dimension. Returns whether any changed.
bool vary_changed(GraphWriter& writer, const LoopHead& head, const Values& next, op::Results& results) {
  if (next.size() != head.carried.size()) throw bad_input("its body has too few outputs");
  const size_t before = results.varying.size();
  for (size_t k = 0; k < next.size(); ++k) {
    TensorType& type = results.types[k];
    const auto is_settled = [&](const Expr& own, const Expr& other) {
      return own == other || std::ranges::count(results.varying, own) > 0;
    };
    if (next[k].dtype() == type.dtype && std::ranges::equal(type.shape, next[k].shape(), is_settled))
      continue;
    const std::string change = "its body turns " + to_string(type) + " into " + to_string(next[k].type());
    if (next[k].dtype() != type.dtype || next[k].rank() != std::ssize(type.shape)) throw bad_input(change);
    if (!head.may_vary) throw Unsuited(change, equal_shapes(type.shape, next[k].shape()));
    for (int64_t axis = 0; axis < next[k].rank(); ++axis) {
      Expr& extent = type.shape[axis];
      if (!is_settled(extent, next[k].extent(axis)))
        extent = results.varying.emplace_back(add_found_dimension(
            writer, Origin::result, {}, std::max<int64_t>(range_over_sizes(extent).max, 1)));
    }
  }
  return results.varying.size() > before;
}

}  // namespace

Value as_assumed(GraphWriter& writer, Value value) {
  for (const SizeOfDims& assumed : writer.facts().assumed) value = with_extents(value, assumed);
  return value;
}

std::optional<Values> try_writing(GraphWriter& writer, const std::function<Values()>& write) {
  Draft draft(writer);
  try {
    Values results = write();
    if (draft.needs_bound()) return {};
    draft.keep();
    return results;
  } catch (const Error& error) {
    if (error.fault() != Fault::bad_input) throw;
    return {};
  }
}

Values branch(GraphWriter& writer, const Expr& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise) {
  if (condition.as_integer()) return condition.is(1) ? then() : otherwise();
  Draft both(writer);
  both.keep();
  const auto first = write_branch(writer, then);
  const auto second = write_branch(writer, otherwise);
  const auto* taken = std::get_if<Branch>(&first);
  const auto* other = std::get_if<Branch>(&second);
  if (taken == nullptr || other == nullptr) {
    const auto& error = std::get<Unsuited>(taken == nullptr ? first : second);
    const Expr possible = taken != nullptr ? condition : other != nullptr ? !condition : boolean(false);
    if (!depends_on_data(writer.graph(), possible)) throw Unsuited(error.what(), possible);
    check_at_run_time(writer, possible);
    return taken != nullptr ? then() : otherwise();
  }
  std::vector<NodeId> inputs = taken->body.captured;
  std::ranges::copy(other->body.captured, std::back_inserter(inputs));
  const op::If op{condition, taken->body.graph, other->body.graph,
                  merge(writer, condition, taken->results, other->results, both)};
  return add_with_results(writer, op, inputs, taken->results, op.results.varying);
}

Values loop(GraphWriter& writer, const LoopHead& head, const LoopBody& body) {
  std::vector<NodeId> inputs = ids_of(head.carried);
  std::ranges::copy(ids_of(head.scanned), std::back_inserter(inputs));
  for (const Value& all : head.scanned) {
    ensure(all.extent(0) == head.limit, "a loop scans as many rows as its limit");
  }
  op::Loop op{.carried = std::ssize(head.carried),
              .scanned = std::ssize(head.scanned),
              .limit = head.limit,
              .starts = head.starts};
  for (const Value& value : head.carried) op.results.types.push_back(value.type());
  const std::optional<int64_t> last = head.limit.defined() && !head.is_limit_far
                                          ? std::optional(range_over_sizes(head.limit).max - 1)
                                          : std::nullopt;
  op.iteration = add_found_dimension(writer, Origin::counter, last);

  Iteration iteration;
  // Whether an extent may differ between iterations. Each pass of the loop below can find more such extents.
  const auto changes = [&](const Expr& extent) {
    return depends_on(extent, op.iteration) ||
           std::ranges::any_of(op.results.varying, [&](const Expr& dim) { return depends_on(extent, dim); });
  };
  while (op.body == nullptr) {
    write_body(writer, changes, [&](Draft& draft) {
      Values carried;
      Values rows;
      for (const Value& value : head.carried)
        carried.push_back(draft.add_parameter(op.results.types[carried.size()], value));
      for (const Value& all : head.scanned) {
        const Shape shape = all.shape();
        rows.push_back(draft.add_parameter({all.dtype(), {shape.begin() + 1, shape.end()}}, all));
      }
      for (Value& value : carried) value = as_assumed(writer, value);
      writer.facts().iterations.push_back(op.iteration);
      iteration = body(op.iteration, carried, rows);
      Values results = iteration.carried;
      std::ranges::copy(iteration.collected, std::back_inserter(results));
      const CutOut written = draft.cut_out(results);
      for (const Value& value : iteration.collected) {
        for (const Expr& extent : value.shape()) {
          if (!draft.owns(extent) && !changes(extent)) continue;
          const Expr first = substitute(extent, {op.iteration}, {0});
          throw Unsuited("the shape of what it collects may differ between iterations",
                         first != extent ? equal(extent, first) : boolean(false));
        }
      }
      op.body = written.graph;
      inputs.resize(head.carried.size() + head.scanned.size());
      std::ranges::copy(written.captured, std::back_inserter(inputs));
    });
    if (vary_changed(writer, head, iteration.carried, op.results)) op.body = nullptr;
  }

  op.continues = iteration.continues;
  const bool reaches_limit =
      head.limit.defined() && !head.is_limit_far && head.starts.is(1) && op.continues.is(1);
  if (!reaches_limit && !iteration.collected.empty())
    op.count = add_found_dimension(writer, Origin::result, op.iteration->range.max + 1);
  Values like = head.carried;
  for (const Value& value : iteration.collected) {
    Shape& shape = op.results.types.emplace_back(like.emplace_back(value).type()).shape;
    shape.insert(shape.begin(), reaches_limit ? head.limit : op.count);
    check_size(shape);
  }
  std::vector<Expr> found = op.results.varying;
  if (op.count.defined()) found.push_back(op.count);
  return add_with_results(writer, op, inputs, like, found);
}

Values unroll(GraphWriter& writer, const LoopHead& head, const LoopBody& body) {
  Iteration iteration{head.carried, {}, head.starts};
  std::vector<Values> stacks;
  for (int64_t number = 0;; ++number) {
    const Expr goes_on =
        head.limit.defined() ? iteration.continues && number < head.limit : iteration.continues;
    if (goes_on.is(0) && number > 0) break;
    if (!goes_on.is(1) || number == kMostIterationsUnrolled) throw bad_input("it cannot be unrolled");
    Values rows;
    for (const Value& all : head.scanned)
      rows.push_back(squeeze(slice(all, 0, number, 1), {0}).with_narrow_type(all.narrow_type()));
    Draft own(writer);
    own.keep();
    writer.facts().iterations.emplace_back(number);
    iteration = body(number, iteration.carried, rows);
    stacks.resize(iteration.collected.size());
    for (size_t k = 0; k < stacks.size(); ++k) stacks[k].push_back(iteration.collected[k]);
  }
  for (const Values& items : stacks)
    iteration.carried.push_back(stack(items, 0).with_narrow_type(items[0].narrow_type()));
  return iteration.carried;
}

Values scan(GraphWriter& writer, const LoopHead& head, const LoopBody& body) {
  const int64_t length = head.limit.as_integer().value_or(0);
  return length >= 1 && length <= kLongestShortLoop ? unroll(writer, head, body) : loop(writer, head, body);
}

}  // namespace hone
