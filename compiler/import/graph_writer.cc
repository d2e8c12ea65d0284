#include "compiler/import/graph_writer.h"

#include <algorithm>
#include <set>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/graph/node_kinds.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/shape_arithmetic.h"
#include "support/error.h"

namespace hone {
namespace {

constexpr size_t kMaxNodes = 500'000;

// Limits on evaluating a node during import. Shape tensors are small, so these stop only a model that does
// heavy computation to get a shape.
constexpr int64_t kMaxSymbolicSteps = 1024;
constexpr int64_t kMaxConstantSteps = int64_t{1} << 24;

// The symbolic elements of each tensor of a definition, in row-major order.
using Elements = std::vector<std::vector<Expr>>;

// Replaces each tensor read in `body` with the element that it reads. Returns undefined if a read's index is
// not constant, or its guard is not known to be true.
Expr look_up(const Expr& body, const Definition& definition, const Elements& tensors) {
  bool known = true;
  const Expr value = rewrite(body, [&](const Expr& node) {
    if (node->op != Op::element) return node;
    const Expr position =
        flatten({node->args.begin() + 2, node->args.end()}, definition.type_of(node->integer).shape);
    const std::vector<Expr>& elements = tensors[node->integer];
    const int64_t at = position.as_integer().value_or(-1);
    if (node->args[0].is(1) && at >= 0 && at < std::ssize(elements)) return elements[at];
    known = false;
    return node;
  });
  return known ? value : Expr();
}

std::optional<std::vector<Expr>> expand(const Stage& stage, const Definition& definition,
                                        const Elements& tensors) {
  const std::optional<int64_t> count = element_count(stage.type.shape).as_integer();
  const std::optional<int64_t> terms = element_count(stage.reduce_shape).as_integer();
  if (!count || !terms) return {};
  std::vector<Expr> elements;
  for (int64_t position = 0; position < *count; ++position) {
    const Expr body = substitute(stage.body, stage.axes, unflatten(position, stage.type.shape));
    Expr total = identity_of(stage.reduction, {stage.type.dtype});
    for (int64_t term = 0; term < *terms; ++term) {
      const Expr value = look_up(substitute(body, stage.reduce_axes, unflatten(term, stage.reduce_shape)),
                                 definition, tensors);
      if (!value.defined()) return {};
      total = combine(stage.reduction, total, value);
    }
    elements.push_back(in_index_arithmetic(total));
  }
  return elements;
}

}  // namespace

bool GraphWriter::attempt(const std::string& place, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Unsuited& error) {
    if (rules_.learn(error.at(place))) throw Restart();
    refusal_.add(place, error.what());
  } catch (const Error& error) {
    if (error.fault() != Fault::bad_input) throw error.within(place);
    refusal_.add(place, error.what());
  }
  return false;
}

void GraphWriter::count_work() {
  if (++work_ > kMaxNodes)
    throw bad_input("the model comes to more than " + std::to_string(kMaxNodes) + " operations");
}

NodeId GraphWriter::add(Operator op, std::vector<NodeId> inputs) {
  const NodeId id = append(std::move(op), std::move(inputs));
  check_divisor(id);
  const Shape written = graph_[id].type.shape;
  Shape shape;
  for (const Expr& extent : written) {
    if (find_failure(extent >= 0))
      throw Unsuited("the shape " + to_string(written) + " has a negative extent", extent >= 0);
    shape.push_back(canonical(extent));
  }
  return shape == written ? id : append(op::Reshape{shape}, {id});
}

// Registers the graph inputs' extents first, so that theirs are the canonical forms.
Expr GraphWriter::canonical(const Expr& extent) {
  for (; inputs_seen_ < graph_.inputs.size(); ++inputs_seen_) {
    for (const Expr& given : graph_[graph_.inputs[inputs_seen_].node].type.shape) extents_.canonical(given);
  }
  return extents_.canonical(extent);
}

Expr GraphWriter::extent_of(const Expr& value) {
  const Expr extent = in_index_arithmetic(cast(DType::int64, value));
  if (!is_extent(extent) || extent->range == Range{}) throw too_intricate(extent);
  return canonical(extent);
}

// Rejects a shape computation that divides by zero. Index arithmetic would silently give 0 for it.
void GraphWriter::check_divisor(NodeId id) {
  const Node& node = graph_[id];
  const auto* function = node.as<op::Elementwise>();
  if (function == nullptr || is_float(node.type.dtype) || source_of(id) == Source::inputs) return;
  if (function->name != "div" && function->name != "mod" && function->name != "remainder") return;
  for (const Expr& divisor : elements_of(node.inputs[1]).value_or(std::vector<Expr>())) {
    const Expr defined = in_index_arithmetic(element_count(node.type.shape) < 1 || !equal(divisor, 0));
    if (find_failure(defined)) throw Unsuited("it divides by zero", defined);
  }
}

NodeId GraphWriter::append(Operator op, std::vector<NodeId> inputs) {
  count_work();
  Source source = is_control(op) ? Source::inputs : Source::constants;
  for (const NodeId input : inputs) source = std::max(source, source_of(input));
  const NodeId id = graph_.add(std::move(op), std::move(inputs), name_);
  if (source == Source::constants && reads_dimensions(graph_.definition_of(id))) source = Source::dimensions;
  sources_[id] = source;
  return id;
}

GraphWriter::Source GraphWriter::source_of(NodeId id) const {
  if (sources_.contains(id)) return sources_.at(id);
  return graph_[id].as<op::Constant>() != nullptr ? Source::constants : Source::inputs;
}

std::vector<NodeId> GraphWriter::needed_for(NodeId id, const std::function<bool(NodeId)>& known) const {
  std::vector<NodeId> needed;
  for (std::set<NodeId> waiting{id}; !waiting.empty();) {
    needed.push_back(waiting.extract(std::prev(waiting.end())).value());
    if (!known(needed.back()))
      waiting.insert(graph_[needed.back()].inputs.begin(), graph_[needed.back()].inputs.end());
  }
  std::ranges::reverse(needed);
  return needed;
}

std::optional<Tensor> GraphWriter::constant_of(NodeId id) {
  if (source_of(id) != Source::constants) return {};
  for (const NodeId next : needed_for(id, [&](NodeId node) { return constants_.contains(node); })) {
    if (constants_.contains(next)) continue;
    if (const auto* constant = graph_[next].as<op::Constant>()) {
      constants_[next] = constant->value;
      continue;
    }
    const Definition definition = graph_.definition_of(next);
    if (steps_of(definition) > kMaxConstantSteps) {
      throw bad_input("it needs the value of node '" + graph_[next].name +
                      "', which takes too long to work out");
    }
    std::vector<Tensor> inputs;
    for (const NodeId input : graph_[next].inputs) inputs.push_back(constants_.at(input));
    constants_[next] = evaluate(definition, inputs);
  }
  return constants_.at(id);
}

std::optional<std::vector<Expr>> GraphWriter::evaluate_symbolically(NodeId id) {
  if (element_count(graph_[id].type.shape)->range.max > kMaxSymbolicSteps) return {};
  if (const std::optional<Tensor> constant = constant_of(id)) {
    std::vector<Expr> elements(constant->size());
    for (int64_t i = 0; i < constant->size(); ++i) elements[i] = constant_at(*constant, i);
    return elements;
  }
  const Definition definition = graph_.definition_of(id);
  if (steps_of(definition) > kMaxSymbolicSteps) return {};
  Elements tensors;
  for (const NodeId input : graph_[id].inputs) tensors.push_back(elements_.at(input));
  for (const Stage& stage : definition.stages) {
    std::optional<std::vector<Expr>> elements = expand(stage, definition, tensors);
    if (!elements) return {};
    tensors.push_back(std::move(*elements));
  }
  return tensors.back();
}

std::optional<std::vector<Expr>> GraphWriter::elements_of(NodeId id) {
  if (source_of(id) == Source::inputs) return {};
  const auto known = [&](NodeId node) {
    return elements_.contains(node) || source_of(node) == Source::constants;
  };
  for (const NodeId next : needed_for(id, known)) {
    if (elements_.contains(next)) continue;
    std::optional<std::vector<Expr>> elements = evaluate_symbolically(next);
    if (!elements) return {};
    elements_[next] = std::move(*elements);
  }
  return elements_.at(id);
}

NodeId GraphWriter::first_equal_to(NodeId id) {
  for (const NodeId next : needed_for(id, [&](NodeId node) { return first_equals_.contains(node); })) {
    Node node = graph_[next];
    if (!first_equals_.try_emplace(next, next).second || node.as<op::Input>() != nullptr) continue;
    for (NodeId& input : node.inputs) input = first_equals_.at(input);
    auto& alike = distinct_nodes_[hash_of(node)];
    const auto same = std::ranges::find_if(alike, [&](const auto& other) {
      return other.first.inputs == node.inputs && other.first.type == node.type && other.first.op == node.op;
    });
    if (same == alike.end()) {
      alike.emplace_back(std::move(node), next);
    } else {
      first_equals_[next] = same->second;
    }
  }
  return first_equals_.at(id);
}

// Traces back only through views, concats and elementwise operators. Others mix known elements with unknown
// ones.
std::vector<Expr> GraphWriter::partial_elements_of(NodeId id, int depth) {
  constexpr int kDeepest = 32;
  if (std::optional<std::vector<Expr>> all = elements_of(id)) return *all;
  if (partial_elements_.contains(id)) return partial_elements_.at(id);
  const Node& node = graph_[id];
  const auto is_short = [&](NodeId input) {
    const TensorType& type = graph_[input].type;
    return !is_float(type.dtype) &&
           element_count(type.shape).as_integer().value_or(INT64_MAX) <= 2 * kMaxRank;
  };
  const Kind kind = kind_of(node.op);
  std::optional<std::vector<Expr>> elements;
  if ((is_view(node) || kind == Kind::concat || kind == Kind::elementwise) && depth < kDeepest &&
      std::ranges::all_of(node.inputs, is_short)) {
    Elements operands;
    for (const NodeId input : node.inputs) operands.push_back(partial_elements_of(input, depth + 1));
    const Definition definition = graph_.definition_of(id);
    elements = expand(definition.result(), definition, operands);
  }
  if (!elements) {
    const std::string prefix = std::to_string(first_equal_to(id)) + ":";
    elements.emplace();
    for (int64_t k = 0; k < element_count(node.type.shape)->integer; ++k)
      elements->push_back(variable(prefix + std::to_string(k), {node.type.dtype}));
  }
  return partial_elements_[id] = *elements;
}

}  // namespace hone
