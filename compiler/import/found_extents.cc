#include "compiler/import/found_extents.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/shape_arithmetic.h"

namespace hone {
namespace {

// The bound when --max-extent is missing, so that the import can go on and report its other problems too.
constexpr int64_t kGuessedBound = 1024;

// Special values of RunTimeFacts::Read::most: bounded by --max-extent, or read as a condition.
constexpr int64_t kOfMaxExtent = -1;
constexpr int64_t kOfCondition = -2;

bool has_variables(const Expr& element) {
  bool found = false;
  visit(element, [&](const Expr& node) { found = found || node->op == Op::variable; });
  return found;
}

std::vector<Expr> partial_elements(const Value& integers) {
  if (is_float(integers.dtype())) throw bad_input("it takes integers, not " + to_string(integers.type()));
  if (std::optional<std::vector<Expr>> all = integers.writer().elements_of(integers.id())) return *all;
  if (element_count(integers.shape()).as_integer().value_or(INT64_MAX) > 2 * kMaxRank)
    throw bad_input(to_string(integers.type()) + " decides a shape, so its own must be fixed and short");
  return integers.writer().partial_elements_of(integers.id());
}

Value only_element(const Value& value) {
  if (!element_count(value.shape()).is(1))
    throw bad_input("it takes one number, not " + to_string(value.type()));
  return reshape(value, {});
}

}  // namespace

Expr add_found_dimension(GraphWriter& writer, SizeRule::Origin origin, std::optional<int64_t> most,
                         int64_t at_least) {
  RunTimeFacts& facts = writer.facts();
  if (!most && !facts.max_extent) writer.refusal().unbounded.push_back("'" + writer.name() + "'");
  const int64_t bound =
      most ? *most : facts.max_extent.value_or(kGuessedBound) - (origin == SizeRule::Origin::counter ? 1 : 0);
  const std::string name = writer.name() + "#" + std::to_string(facts.dimensions_named[writer.name()]++);
  writer.rules().declare(name, {origin, {0, std::max(bound, at_least)}});
  Graph& graph = writer.graph();
  return graph.found_dims.emplace_back(
      writer.rules().add_dimension(name, std::ssize(graph.dims) + std::ssize(graph.found_dims)));
}

std::vector<Expr> known_extents_in(const Value& integers) {
  std::vector<Expr> extents = partial_elements(integers);
  for (Expr& extent : extents) extent = has_variables(extent) ? Expr() : integers.writer().extent_of(extent);
  return extents;
}

Expr extent_in(const Value& integers, int64_t position, std::optional<int64_t> most) {
  GraphWriter& writer = integers.writer();
  const std::vector<Expr> elements = partial_elements(integers);
  if (position >= std::ssize(elements))
    throw bad_input("it needs a number, and is given " + to_string(integers.type()));
  const Expr& element = elements[position];
  if (!has_variables(element)) return writer.extent_of(element);
  if (most == 0) return 0;
  for (const RunTimeFacts::Read& read : writer.facts().reads) {
    if (read.element == element && read.most == most.value_or(kOfMaxExtent)) return read.extent;
  }
  const Value number =
      cast(only_element(slice(reshape(integers, {elements.size()}), 0, position, 1)), DType::int64);
  const Expr dim = add_found_dimension(writer, SizeRule::Origin::read, most);
  Expr extent = writer.rules().extent_of(dim->name);
  if (depends_on(extent, dim)) add_node(op::SetDimension{dim}, {number});
  if (extent != dim)
    check_at_run_time(call("equal", {number, tensor_of_extents(writer, {extent}, {})}),
                      Requirement::suitable_shape);
  writer.facts().reads.push_back(
      {element, most.value_or(kOfMaxExtent), extent, static_cast<NodeId>(writer.graph().nodes.size() - 1)});
  return extent;
}

Expr condition_in(const Value& flag) {
  const Value truth = cast(only_element(flag), DType::boolean);
  if (const auto known = flag.writer().elements_of(truth.id())) {
    Expr condition = in_index_arithmetic(known->front());
    if (is_extent(select(condition, 1, 0))) return condition;
  }
  const Expr element = flag.writer().partial_elements_of(truth.id())[0];
  std::vector<RunTimeFacts::Read>& reads = flag.writer().facts().reads;
  const auto known = std::ranges::find_if(
      reads, [&](const auto& read) { return read.element == element && read.most == kOfCondition; });
  if (known != reads.end()) return known->extent > 0;
  const Expr dim = add_found_dimension(flag.writer(), SizeRule::Origin::counter, 1);
  const Value setter = add_node(op::SetDimension{dim}, {cast(truth, DType::int64)});
  reads.push_back({element, kOfCondition, dim, setter.id()});
  return dim > 0;
}

// The check feeds a SetDimension, so that it is not removed as a dead node.
void check_at_run_time(const Value& flag, Requirement requirement) {
  const Value checked = map("check", {only_element(flag)}, [&](const std::vector<Expr>& x) {
    return require(requirement, x[0], cast(DType::int64, x[0]));
  });
  add_node(op::SetDimension{add_found_dimension(flag.writer(), SizeRule::Origin::counter, 1)}, {checked});
}

void check_at_run_time(GraphWriter& writer, const Expr& condition) {
  if (!holds_always(condition))
    check_at_run_time(cast(tensor_of_extents(writer, {select(condition, 1, 0)}, {}), DType::boolean),
                      Requirement::suitable_shape);
}

// Copies the tensor: in a run where the extents differ, which will fail, a view could read out of bounds.
Value with_extents(const Value& value, const SizeOfDims& equal_extents) {
  if (!value.defined() || value.items() != nullptr || value.writer().is_constant(value.id())) return value;
  GraphWriter& writer = value.writer();
  const auto replaced = [&](std::vector<Expr> extents) {
    for (Expr& extent : extents) {
      const Expr other = substitute(extent, equal_extents.dims, equal_extents.values);
      if (other != extent) extent = writer.extent_of(other);
    }
    return extents;
  };
  const std::optional<std::vector<Expr>> known =
      value.dtype() == DType::int64 ? writer.elements_of(value.id()) : std::nullopt;
  if (known && std::ranges::all_of(*known, is_extent))
    return tensor_of_extents(writer, replaced(*known), value.shape());
  return extend(value, replaced(value.shape())).with_narrow_type(value.narrow_type());
}

Value reshape_checked(const Value& value, const Shape& shape) {
  GraphWriter& writer = value.writer();
  check_size(shape);
  const Expr count = element_count(value.shape());
  const Expr keeps_count = equal(element_count(shape), count);
  if (!depends_on_data(writer.graph(), keeps_count) || holds_always(keeps_count))
    return reshape(value, shape);
  check_at_run_time(writer, keeps_count);
  return compute("reshape", writer, {reshape(value, {count})}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      return read_or(d, 0, {flatten(i, shape)}, integer(0, {value.dtype()}));
    }));
  });
}

bool depends_on_data(const Graph& graph, const Expr& extent) {
  return std::ranges::any_of(dimensions_in(extent),
                             [&](const Expr& dim) { return dim->integer >= std::ssize(graph.dims); });
}

}  // namespace hone
