// Turns a graph into a program: a list of steps, each of which calls one kernel. Each group of fused nodes
// (fuse.h) becomes a step that writes a buffer of its own. A view, such as a transpose or a slice, takes no
// step: it is its input's buffer under other strides. So transpose(relu(x @ w)) @ v has two steps:
//
//   step 1   t = relu(x @ w)
//   step 2   y = t @ v, where t is read with its strides swapped
//
// A copy is added only for a reshape that strides cannot express, for a convolution or pool that wants its
// input channels-last, and for an output that no kernel writes whole and row-major.
#include <algorithm>
#include <map>

#include "compiler/expr/rewrite.h"
#include "compiler/tasks/choose_layout.h"
#include "compiler/tasks/control_flow.h"
#include "compiler/tasks/fuse.h"
#include "compiler/tasks/raw_features.h"
#include "compiler/tasks/sizes.h"
#include "compiler/tasks/step_passes.h"
#include "compiler/tasks/views.h"
#include "support/error.h"

namespace hone {
namespace {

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

// Adds the steps of one graph: the model, or the body of a control operator.
class Partitioner {
 public:
  Partitioner(const Graph& graph, const std::vector<Place>& inputs, const CachesByResult& caches,
              ProgramWriter& writer)
      : graph_(graph),
        writer_(writer),
        target_(writer.target()),
        users_(users_of(graph)),
        places_(graph.nodes.size()) {
    for (size_t k = 0; k < inputs.size(); ++k) places_[graph.inputs[k].node] = inputs[k];
    for (const auto& [output, cache] : caches) caches_.emplace(graph.outputs[output].node, cache);
    for (const Group& group : find_groups(graph_)) {
      if (is_control(graph_[group.anchor].op)) {
        add_control_node(group.anchor);
      } else if (!add_append(group)) {
        add_group(group);
      }
    }
  }

  const Place& place_of(NodeId id) {
    if (places_[id]) return *places_[id];
    const Node& node = graph_[id];
    if (node.as<op::Constant>() != nullptr) return places_[id].emplace(writer_.add_constant(node));
    ensure(is_view(node), "a kernel runs before its result is used");
    const Place& source = place_of(node.inputs[0]);
    if (std::optional<Layout> layout = layout_of_view(graph_, id, source.layout)) {
      return places_[id].emplace(Place{source.buffer, node.type, std::move(*layout)});
    }
    const Place dense = copy(node.inputs[0], row_major_order(source.layout.strides.size()), node.name);
    return places_[id].emplace(Place{dense.buffer, node.type, dense_layout(node.type.shape)});
  }

  // A kernel writes straight into an output where its whole result is that output, in row-major order.
  void add_output(const Port& output) {
    Program& program = writer_.program();
    const TensorType& type = graph_[output.node].type;
    Place place = place_of(output.node);
    const Buffer& home = program.buffers[place.buffer];
    if (home.storage != Storage::temporary || place.layout != dense_layout(type.shape) ||
        home.bytes != most_bytes(type) || is_sliced(output.node)) {
      place = writer_.add_copy(place, row_major_order(type.shape.size()), output.name);
    }
    program.buffers[place.buffer].storage = Storage::output;
    program.buffers[place.buffer].port = std::ssize(program.outputs);
    program.outputs.push_back({output.name, type, {}, output.quantization, {}, output.format});
  }

 private:
  Place copy(NodeId id, const AxisOrder& order, const std::string& name) {
    const auto key = std::pair(id, order);
    if (!copies_.contains(key)) copies_[key] = writer_.add_copy(place_of(id), order, name);
    return copies_[key];
  }

  // If the group is a concat that only appends to a KV cache, adds that append and returns true.
  bool add_append(const Group& group) {
    const Node& node = graph_[group.anchor];
    const auto cache = caches_.find(group.anchor);
    if (cache == caches_.end() || node.as<op::Concat>() == nullptr) return false;
    std::vector<Place> parts;
    for (const NodeId input : node.inputs) parts.push_back(place_of(input));
    if (!appends_to(cache->second, *writer_.program().context, *node.as<op::Concat>(), parts)) return false;
    places_[group.anchor] = append_to(writer_, cache->second, parts[1], node.name);
    return true;
  }

  void add_control_node(NodeId id) {
    std::vector<Place> inputs;
    for (const NodeId input : graph_[id].inputs) inputs.push_back(place_of(input));
    CachesByResult caches;
    for (const NodeId user : users_[id]) {
      if (caches_.contains(user))
        caches.emplace(std::get<op::Result>(graph_[user].op).index, caches_.at(user));
    }
    const std::vector<Place> results =
        add_control(writer_, graph_[id], inputs, caches,
                    [&](const Graph& body, const std::vector<Place>& own, const CachesByResult& written) {
                      Partitioner inner(body, own, written, writer_);
                      std::vector<Place> outputs;
                      for (const Port& output : body.outputs) outputs.push_back(inner.place_of(output.node));
                      return outputs;
                    });
    for (const NodeId user : users_[id]) places_[user] = results[std::get<op::Result>(graph_[user].op).index];
  }

  // Whether to copy a convolution's or a pool's input to channels-last. Sliding-window kernels and Winograd's
  // transforms are vectorised over channels, which repays the copy once the channels fill half a vector. A
  // DSP gathers so slowly that the copy always pays. A GPU's GEMMs load along the channels too.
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
    std::vector<Task>& tasks = writer_.program().tasks;
    const size_t tasks_before = tasks.size();
    places_[result] = writer_.add_step(
        anchor.op, std::move(fused.definition), inputs,
        [&](const auto& operands) { return choose_layout(graph_, users_, result, anchor.op, operands); },
        {.nodes = names, .faults = faults_of(graph_, group)});
    if (tasks.size() > tasks_before && convolves_raw_features(graph_, group.anchor))
      tasks.back() = with_plain_sums(std::move(tasks.back()));
  }

  // Whether a value is a view through a slice. A slice may cover its whole buffer at the largest dynamic
  // dimensions and not at smaller ones, so comparing sizes is not enough.
  bool is_sliced(NodeId id) const {
    return is_view(graph_[id]) && (graph_[id].as<op::Slice>() != nullptr || is_sliced(graph_[id].inputs[0]));
  }

  const Graph& graph_;
  ProgramWriter& writer_;
  const Target& target_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<std::optional<Place>> places_;
  std::map<std::pair<NodeId, AxisOrder>, Place> copies_;
  std::map<NodeId, Cache> caches_;  // By the node that gives their next contents.
};

Program write_program(const Graph& graph, const Target& target) {
  Program program{.dims = graph.dims,
                  .found_dims = graph.found_dims,
                  .relations = graph.relations,
                  .context = graph.context};
  ProgramWriter writer(program, target);
  const std::vector<std::vector<NodeId>> users = users_of(graph);
  std::vector<Place> inputs;
  std::vector<Place> states;
  CachesByResult caches;
  for (const Port& input : graph.inputs) {
    const TensorType& type = graph[input.node].type;
    if (input.role >= Port::Role::cache) {
      const int64_t output = std::ssize(graph.outputs) - std::ssize(graph.inputs) + std::ssize(inputs);
      inputs.push_back((caches[output] = add_cache(writer, input, type, graph.outputs[output].name)).held);
      continue;
    }
    if (input.role != Port::Role::plain) {
      states.push_back(
          writer.add_place(type, input.role == Port::Role::state ? Storage::state : Storage::generator));
      inputs.push_back(states.back());
      continue;
    }
    inputs.push_back(writer.add_place(type, Storage::input, std::ssize(program.inputs)));
    // A decoder's mask is the input that covers all of its positions.
    const bool is_mask =
        graph.context && !is_float(type.dtype) && std::ranges::count(type.shape, graph.context->total()) > 0;
    program.inputs.push_back({input.name, type,
                              is_mask ? ValueRange{1, 1} : range_of_input(graph, users, input.node),
                              input.quantization, input.dim_names, input.format});
  }
  Partitioner partitioner(graph, inputs, caches, writer);
  std::vector<Place> next_states;
  for (const Port& output : graph.outputs) {
    if (output.role == Port::Role::plain) {
      partitioner.add_output(output);
    } else if (output.role >= Port::Role::cache) {
      settle_in(writer, caches.at(&output - graph.outputs.data()), partitioner.place_of(output.node), false);
    } else {
      next_states.push_back(partitioner.place_of(output.node));
    }
  }
  for (const auto& [output, cache] : caches) {
    if (std::ranges::count(program.steps, cache.held.buffer,
                           [](const Step& step) { return step.arguments.back().buffer; }) == 0)
      throw bad_input("--context: nothing computes '" + cache.name + "' for the first run");
  }
  if (!states.empty()) {
    overwrite(writer, states, next_states, "state");
    program.blocks.back().needs_success = true;
  }
  return tune_at(std::move(program), {largest_dims(graph.dims)});
}

// Keeps one task for each key, and drops the tasks that no step uses.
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
  Program program = write_program(graph, target);
  write_concats_in_place(program, operand_alignment(target));
  merge_equal_tasks(program);
  // On a DSP, the stages of a fused kernel may need different units. On a GPU, they need different grids.
  if (!target.is_hexagon() && !target.is_gpu()) offer_fusions(program);
  // A DSP has kernels for channels-last images only.
  if (!target.is_hexagon()) offer_layouts(program, target);
  return program;
}

}  // namespace hone
