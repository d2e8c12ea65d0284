// Each group of fused nodes becomes a step that writes a buffer of its own. A view takes no step: it is its
// input's buffer under other strides. A copy is added only for a reshape that strides cannot express, for a
// window that wants its channels last, and for an output that no kernel writes whole and row-major.
#include <algorithm>
#include <map>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/tasks/choose_layout.h"
#include "compiler/tasks/fuse.h"
#include "compiler/tasks/program.h"
#include "compiler/tasks/raw_features.h"
#include "compiler/tasks/saturation.h"
#include "compiler/tasks/step_passes.h"
#include "compiler/tasks/views.h"
#include "runtime/cuda/kernel.h"
#include "support/error.h"

namespace hone {
namespace {

// Where a node's value lies.
struct Place {
  int64_t buffer = 0;
  Layout layout;
};

std::optional<Range> values_in(const Tensor& tensor) {
  if ((tensor.dtype() != DType::int32 && tensor.dtype() != DType::int64) || tensor.size() == 0) return {};
  Range range{INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < tensor.size(); ++i)
    range = {std::min(range.min, tensor.integer_at(i)), std::max(range.max, tensor.integer_at(i))};
  // A trial's values pass through float64.
  return range.min > -(int64_t{1} << 53) && range.max < int64_t{1} << 53 ? std::optional(range)
                                                                         : std::nullopt;
}

std::vector<std::string> faults_of(const Graph& graph, const Group& group) {
  std::vector<std::string> faults;
  for (const NodeId member : group.members) {
    for (const Stage& stage : graph.definition_of(member).stages) {
      visit(stage.body, [&](const Expr& node) {
        if (node->op != Op::require) return;
        const std::string fault =
            "node '" + graph[member].name + "': " + describe_breach(static_cast<Requirement>(node->integer));
        if (std::ranges::find(faults, fault) == faults.end()) faults.push_back(fault);
      });
    }
  }
  return faults;
}

int64_t operand_alignment(const Target& target) { return target.is_gpu() ? HONE_GPU_ALIGNMENT : 1; }

class Partitioner {
 public:
  Partitioner(const Graph& graph, const Target& target)
      : graph_(graph), target_(target), users_(users_of(graph)), places_(graph.nodes.size()) {}

  Program run() {
    program_.dims = graph_.dims;
    program_.sizes = {largest_dims(graph_.dims)};
    for (const Port& input : graph_.inputs) {
      const TensorType& type = graph_[input.node].type;
      places_[input.node] = {add_buffer(type, Storage::input, std::ssize(program_.inputs)),
                             dense_layout(type.shape)};
      program_.inputs.push_back(
          {input.name, type, range_of_input(graph_, users_, input.node), input.quantization});
    }
    for (const Group& group : find_groups(graph_)) add_group(group);
    for (const Port& output : graph_.outputs) add_output(output);
    return std::move(program_);
  }

 private:
  int64_t add_buffer(const TensorType& type, Storage storage = Storage::temporary, int64_t port = 0) {
    program_.buffers.push_back({storage, port, most_bytes(type)});
    return std::ssize(program_.buffers) - 1;
  }

  const Place& place_of(NodeId id) {
    if (places_[id]) return *places_[id];
    const Node& node = graph_[id];
    if (const auto* constant = node.as<op::Constant>()) {
      const int64_t buffer = add_buffer(node.type, Storage::constant);
      program_.buffers[buffer].contents = constant->value;
      return places_[id].emplace(Place{buffer, dense_layout(node.type.shape)});
    }
    ensure(is_view(node), "a kernel runs before its result is used");
    const Place& source = place_of(node.inputs[0]);
    if (std::optional<Layout> layout = layout_of_view(graph_, id, source.layout)) {
      return places_[id].emplace(Place{source.buffer, std::move(*layout)});
    }
    const Place dense = copy(node.inputs[0], row_major_order(source.layout.strides.size()), node.name);
    return places_[id].emplace(Place{dense.buffer, dense_layout(node.type.shape)});
  }

  // A fixed offset goes into the address, so that slices of one tensor share a task.
  std::pair<Operand, Argument> operand_at(const TensorType& type, Place place) const {
    const bool constant = program_.buffers[place.buffer].storage == Storage::constant;
    const bool forward =
        std::ranges::all_of(place.layout.strides, [](const Expr& stride) { return stride->range.min >= 0; });
    int64_t skipped = forward && !constant ? place.layout.start.as_integer().value_or(0) : 0;
    skipped -= skipped % std::max<int64_t>(operand_alignment(target_) / size_of(type.dtype), 1);
    place.layout.start = place.layout.start - skipped;
    return {{type, std::move(place.layout), constant,
             constant ? values_in(program_.buffers[place.buffer].contents) : std::nullopt},
            {place.buffer, skipped * size_of(type.dtype)}};
  }

  Place add_step(const Operator& anchor, Definition definition, const std::vector<Place>& inputs,
                 const std::function<Layout(const std::vector<Operand>&)>& choose,
                 std::vector<std::string> names, std::vector<std::string> faults = {}) {
    Step step{.nodes = std::move(names), .faults = std::move(faults)};
    std::vector<Operand> operands;
    for (size_t i = 0; i < inputs.size(); ++i) {
      auto [operand, argument] = operand_at(definition.inputs[i], inputs[i]);
      operands.push_back(std::move(operand));
      step.arguments.push_back(argument);
    }
    if (target_.byte_dot == ByteDot::saturating && arithmetic_of(anchor) == op::Arithmetic::widened &&
        operands[1].constant)
      operands[1].rarely_saturates = rarely_saturates(program_.buffers[inputs[1].buffer].contents);
    const TensorType type = definition.result().type;
    Place result{add_buffer(type), choose(operands)};
    if (element_count(type.shape).is(0)) return result;
    step.arguments.push_back({result.buffer});

    step.task = std::ssize(program_.tasks);
    program_.tasks.push_back(
        make_task(anchor, std::move(definition), std::move(operands), {type, result.layout}));
    program_.steps.push_back(std::move(step));
    return result;
  }

  Place copy(NodeId id, const AxisOrder& order, const std::string& name) {
    const auto key = std::pair(id, order);
    if (!copies_.contains(key)) copies_[key] = fresh_copy(id, order, name);
    return copies_[key];
  }

  Place fresh_copy(NodeId id, const AxisOrder& order, const std::string& name) {
    const TensorType& type = graph_[id].type;
    const Operator identity = function_named("identity", type.dtype);
    return add_step(identity, define(identity, {type}), {place_of(id)},
                    [&](const auto&) { return dense_layout(type.shape, order); }, {name});
  }

  // Windows and Winograd's transforms are vectorised over channels, which pays for a copy once they fill half
  // a vector. A DSP gathers so slowly that it always pays. A GPU's products copy along channels too.
  bool wants_channels_last(const Node& node, NodeId result) {
    const auto* conv = node.as<op::Conv>();
    if (node.as<op::Pool>() == nullptr && conv == nullptr) return false;
    const TensorType& data = graph_[node.inputs[0]].type;
    if (conv != nullptr && conv->groups == 1 &&
        !(target_.is_gpu() ? (data.shape[1] % 4).is(0)
                           : is_winograd_shaped(*conv, graph_[node.inputs[1]].type)))
      return false;
    if (is_global_pool(node.op, data)) return false;
    if (conv != nullptr &&
        suits_planes(node.op, {data, place_of(node.inputs[0]).layout}, graph_[node.inputs[1]].type) &&
        is_wanted_in_planes(graph_, users_, result))
      return false;
    return !place_of(node.inputs[0]).layout.strides[1].is(1) &&
           2 * data.shape[1]->range.max * size_of(data.dtype) >=
               (target_.has_float_vectors ? target_.vector_bytes : 0);
  }

  void add_group(const Group& group) {
    const Node& anchor = graph_[group.anchor];
    const NodeId result = group.members.back();
    Fused fused = fuse(graph_, group);
    std::vector<Place> inputs;
    for (const NodeId input : fused.inputs) inputs.push_back(place_of(input));
    if (wants_channels_last(anchor, result)) {
      inputs[0] = copy(anchor.inputs[0], channels_last_order(anchor.type.shape.size()), anchor.name);
    }
    std::vector<std::string> names;
    for (const NodeId member : group.members) {
      const std::string& name = graph_[member].name;
      if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
    const size_t tasks_before = program_.tasks.size();
    places_[result] = add_step(
        anchor.op, std::move(fused.definition), inputs,
        [&](const auto& operands) { return choose_layout(graph_, users_, result, anchor.op, operands); },
        names, faults_of(graph_, group));
    if (program_.tasks.size() > tasks_before && convolves_raw_features(graph_, group.anchor))
      program_.tasks.back() = with_plain_sums(std::move(program_.tasks.back()));
  }

  // A kernel writes straight into an output where its whole result is that output, in row-major order.
  void add_output(const Port& output) {
    const TensorType& type = graph_[output.node].type;
    Place place = place_of(output.node);
    const Buffer& home = program_.buffers[place.buffer];
    if (home.storage != Storage::temporary || place.layout != dense_layout(type.shape) ||
        home.bytes != most_bytes(type) || is_sliced(output.node)) {
      place = fresh_copy(output.node, row_major_order(type.shape.size()), output.name);
    }
    program_.buffers[place.buffer].storage = Storage::output;
    program_.buffers[place.buffer].port = std::ssize(program_.outputs);
    program_.outputs.push_back({output.name, type, {}, output.quantization});
  }

  // Equal sizes at the largest dimensions do not show that a slice is whole at the others.
  bool is_sliced(NodeId id) const {
    return is_view(graph_[id]) && (graph_[id].as<op::Slice>() != nullptr || is_sliced(graph_[id].inputs[0]));
  }

  const Graph& graph_;
  const Target& target_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<std::optional<Place>> places_;
  std::map<std::pair<NodeId, AxisOrder>, Place> copies_;
  Program program_;
};

// Also drops those that no step uses.
void merge_equal_tasks(Program& program) {
  std::vector<Task> distinct;
  std::map<std::string, int64_t> numbers;
  for (Step& step : program.steps) {
    const auto [known, is_new] = numbers.try_emplace(program.tasks[step.task].key, distinct.size());
    if (is_new) distinct.push_back(std::move(program.tasks[step.task]));
    step.task = known->second;
  }
  program.tasks = std::move(distinct);
}

}  // namespace

Program partition(const Graph& graph, const Target& target) {
  Program program = Partitioner(graph, target).run();
  write_concats_in_place(program, operand_alignment(target));
  merge_equal_tasks(program);
  // On a DSP, the stages of a fused kernel may need different units. On a GPU, they need different grids.
  // Both have kernels for channels-last images only.
  if (!target.is_hexagon() && !target.is_gpu()) {
    offer_fusions(program);
    offer_layouts(program, target);
  }
  return program;
}

}  // namespace hone
