#include "compiler/import/control_flow.h"

#include <algorithm>
#include <map>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/found_extents.h"

namespace hone {
namespace {

using Origin = SizeRule::Origin;

constexpr int64_t kLongestShortLoop = 2;

struct Body {
  std::shared_ptr<const Graph> graph;
  std::vector<NodeId> captured;  // Its inputs after the parameters.
};

// The nodes that are written while it lives. When it ends, they have no effect on the graph around them.
class Draft {
 public:
  explicit Draft(GraphWriter& writer)
      : writer_(writer),
        name_(writer.name()),
        first_(static_cast<NodeId>(writer.graph().nodes.size())),
        first_dim_(std::ssize(writer.graph().dims) + std::ssize(writer.graph().found_dims)),
        loops_(writer.facts().iterations.size()),
        unbounded_(writer.refusal().unbounded.size()) {}
  Draft(const Draft&) = delete;

  ~Draft() {
    writer_.set_name(name_);
    writer_.facts().iterations.resize(loops_);
    if (is_kept_) return;
    if (!is_cut_out_) writer_.refusal().unbounded.resize(unbounded_);
    std::erase_if(writer_.facts().reads,
                  [&](const RunTimeFacts::Read& read) { return read.setter >= first_; });
    for (Node& node : std::span(writer_.graph().nodes).subspan(first_)) {
      if (is_control(node.op)) node = {op::Input{}, {}, node.type};
    }
  }

  // Leaves its nodes in the graph after all.
  void keep() { is_kept_ = true; }
  bool needs_bound() const { return writer_.refusal().unbounded.size() > unbounded_; }

  // Whether the extent means nothing outside it.
  bool owns(const Expr& extent) const {
    return std::ranges::any_of(dimensions_in(extent),
                               [&](const Expr& dim) { return dim->integer >= first_dim_; });
  }

  Value add_parameter(TensorType type, const Value& like) {
    check_size(type.shape);
    std::vector<Node>& nodes = writer_.graph().nodes;
    nodes.push_back({op::Input{}, {}, std::move(type), name_});
    return Value(writer_, parameters_.emplace_back(nodes.size() - 1)).with_narrow_type(like.narrow_type());
  }

  // Constants are copied into it, so that its passes see them.
  Body cut_out(const Values& results) {
    const Graph& outer = writer_.graph();
    std::map<NodeId, NodeId> moved;
    std::vector<NodeId> waiting = ids_of(results);
    waiting.insert(waiting.end(), parameters_.begin(), parameters_.end());
    for (NodeId id = first_; id < std::ssize(outer.nodes); ++id) {
      if (is_control(outer[id].op)) waiting.push_back(id);
    }
    const auto is_captured = [&](NodeId id) {
      return id == writer_.facts().generator || (id < first_ && !writer_.is_constant(id));
    };
    while (!waiting.empty()) {
      const NodeId id = waiting.back();
      waiting.pop_back();
      if (moved.try_emplace(id).second && !is_captured(id))
        std::ranges::copy(outer[id].inputs, std::back_inserter(waiting));
    }

    Graph graph;
    Body body;
    for (const NodeId id : parameters_) moved[id] = graph.add_input(name_, outer[id].type);
    for (auto& [id, own] : moved) {
      if (is_captured(id)) {
        own = graph.add_input(outer[id].name, outer[id].type);
        body.captured.push_back(id);
      } else if (outer[id].as<op::Input>() == nullptr) {
        own = static_cast<NodeId>(graph.nodes.size());
        for (NodeId& input : graph.nodes.emplace_back(outer[id]).inputs) input = moved.at(input);
      }
    }
    for (const Value& result : results)
      graph.outputs.push_back({std::to_string(graph.outputs.size()), moved.at(result.id())});
    body.graph = std::make_shared<const Graph>(std::move(graph));
    is_cut_out_ = true;
    return body;
  }

 private:
  GraphWriter& writer_;
  std::string name_;
  NodeId first_;
  int64_t first_dim_;
  size_t loops_;
  size_t unbounded_;
  std::vector<NodeId> parameters_;
  bool is_kept_ = false;
  bool is_cut_out_ = false;
};

Values add_with_results(GraphWriter& writer, const auto& op, const std::vector<NodeId>& inputs,
                        const Values& like) {
  const NodeId node = writer.add(op, inputs);
  Values results;
  for (const TensorType& type : op.results.types) {
    const Value result(writer, writer.add(op::Result{std::ssize(results), type}, {node}));
    results.push_back(result.with_narrow_type(like[results.size()].narrow_type()));
  }
  return results;
}

struct Branch {
  Values results;
  Body body;
};

// The failure that shows it to suit no size, or else the branch.
std::variant<Unsuited, Branch> write_branch(GraphWriter& writer, const std::function<Values()>& write) {
  Draft draft(writer);
  try {
    const Values results = write();
    return Branch{results, draft.cut_out(results)};
  } catch (const Unsuited& error) {
    if (!holds_always(!error.rule())) throw;
    return error;
  }
}

// Where the sizes decide which branch runs, only those that take the same as the largest are left.
Unsuited mismatch(GraphWriter& writer, const Expr& condition, const std::string& cause) {
  const Graph& graph = writer.graph();
  if (depends_on_data(graph, condition)) return {cause, boolean(false)};
  const bool at_largest = substitute(condition, graph.dims, shape_of(largest_dims(graph.dims))).is(1);
  return {cause + ", so its condition, " + to_string(condition) + ", must be the same at every size",
          at_largest ? condition : !condition};
}

op::Results merge(GraphWriter& writer, const Expr& condition, const Values& then, const Values& otherwise,
                  const Draft& both) {
  if (then.size() != otherwise.size()) throw bad_input("its branches differ in their number of outputs");
  op::Results results;
  std::vector<std::pair<Expr, Expr>> pairs;  // For each varying dimension.
  for (size_t k = 0; k < then.size(); ++k) {
    if (then[k].dtype() != otherwise[k].dtype() || then[k].rank() != otherwise[k].rank())
      throw mismatch(
          writer, condition,
          "its branches give " + to_string(then[k].type()) + " and " + to_string(otherwise[k].type()));
    Shape& shape = results.types.emplace_back(then[k].type()).shape;
    for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
      const std::pair pair(shape[axis], otherwise[k].extent(axis));
      if (pair.first == pair.second) continue;
      if (!depends_on_data(writer.graph(), condition) && !both.owns(pair.first) && !both.owns(pair.second)) {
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

// Makes a varying dimension of each extent that the iteration has changed. Says whether there was any.
bool vary_changed(GraphWriter& writer, const LoopHead& head, const Values& next, op::Results& results) {
  if (next.size() != head.carried.size()) throw bad_input("its body has too few outputs");
  const size_t before = results.varying.size();
  for (size_t k = 0; k < next.size(); ++k) {
    TensorType& type = results.types[k];
    if (next[k].type() == type) continue;
    const std::string change = "its body turns " + to_string(type) + " into " + to_string(next[k].type());
    if (next[k].dtype() != type.dtype || next[k].rank() != std::ssize(type.shape)) throw bad_input(change);
    if (!head.may_vary) throw Unsuited(change, equal_shapes(type.shape, next[k].shape()));
    for (int64_t axis = 0; axis < next[k].rank(); ++axis) {
      Expr& extent = type.shape[axis];
      if (extent != next[k].extent(axis) && std::ranges::count(results.varying, extent) == 0)
        extent = results.varying.emplace_back(add_found_dimension(writer, Origin::result, {}));
    }
  }
  return results.varying.size() > before;
}

}  // namespace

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
    check_at_run_time(cast(tensor_of_extents(writer, {select(possible, 1, 0)}, {}), DType::boolean),
                      Requirement::suitable_shape);
    return taken != nullptr ? then() : otherwise();
  }
  std::vector<NodeId> inputs = taken->body.captured;
  std::ranges::copy(other->body.captured, std::back_inserter(inputs));
  const op::If op{condition, taken->body.graph, other->body.graph,
                  merge(writer, condition, taken->results, other->results, both)};
  return add_with_results(writer, op, inputs, taken->results);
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
  const std::optional<int64_t> last =
      head.limit.defined() ? std::optional(range_over_sizes(head.limit).max - 1) : std::nullopt;
  op.iteration = add_found_dimension(writer, Origin::counter, last);

  Iteration iteration;
  // Each pass finds more of the extents that change, until there are no more.
  while (op.body == nullptr) {
    {
      Draft draft(writer);
      Values carried;
      Values rows;
      for (const Value& value : head.carried)
        carried.push_back(draft.add_parameter(op.results.types[carried.size()], value));
      for (const Value& all : head.scanned) {
        const Shape shape = all.shape();
        rows.push_back(draft.add_parameter({all.dtype(), {shape.begin() + 1, shape.end()}}, all));
      }
      writer.facts().iterations.push_back(op.iteration);
      iteration = body(op.iteration, carried, rows);
      Values results = iteration.carried;
      std::ranges::copy(iteration.collected, std::back_inserter(results));
      const Body written = draft.cut_out(results);
      for (const Value& value : iteration.collected) {
        const auto changes = [&](const Expr& extent) {
          return draft.owns(extent) || depends_on(extent, op.iteration) ||
                 std::ranges::any_of(op.results.varying,
                                     [&](const Expr& dim) { return depends_on(extent, dim); });
        };
        if (std::ranges::any_of(value.shape(), changes))
          throw bad_input("it collects " + to_string(value.type()) +
                          ", whose shape may differ between iterations");
      }
      op.body = written.graph;
      inputs.resize(head.carried.size() + head.scanned.size());
      std::ranges::copy(written.captured, std::back_inserter(inputs));
    }
    if (vary_changed(writer, head, iteration.carried, op.results)) op.body = nullptr;
  }

  op.continues = iteration.continues;
  const bool reaches_limit = head.limit.defined() && head.starts.is(1) && op.continues.is(1);
  if (!reaches_limit && !iteration.collected.empty())
    op.count = add_found_dimension(writer, Origin::result, op.iteration->range.max + 1);
  Values like = head.carried;
  for (const Value& value : iteration.collected) {
    Shape& shape = op.results.types.emplace_back(like.emplace_back(value).type()).shape;
    shape.insert(shape.begin(), reaches_limit ? head.limit : op.count);
    check_size(shape);
  }
  return add_with_results(writer, op, inputs, like);
}

Values unroll(const LoopHead& head, const LoopBody& body) {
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
  return length >= 1 && length <= kLongestShortLoop ? unroll(head, body) : loop(writer, head, body);
}

}  // namespace hone
