// Offers other layouts for the tensors inside a few steps. What enters and leaves those steps keeps its
// layout, so the copies that a layout needs are steps of the alternative, and are measured with it.
//
//   swapped         A matmul's operand is written with its last two axes swapped, so NT becomes NN.
//   channels_last   A convolution or a pool of planar (NCHW) data runs on a channels-last copy.
//   planar          A convolution reads the planar data in place. A depthwise one also writes planes.
//   blocked         A convolution passes its result to a depthwise one in blocks of one vector of channels.
//                   Neighbouring pixels are then neighbours in memory. A pointwise one may follow likewise.
#include <algorithm>
#include <map>
#include <utility>

#include "compiler/graph/functions.h"
#include "compiler/tasks/row_tiles.h"
#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

// A smaller image's layout is not worth a measurement.
constexpr int64_t kLeastImageBytes = int64_t{64} << 10;
// With fewer blocks of channels, channels-last pixels lie close enough together.
constexpr int64_t kLeastBlocks = 8;

Layout channels_last(const Operand& image) {
  return dense_layout(image.type.shape, channels_last_order(image.type.shape.size()));
}

bool is_planar(const Operand& image) {
  return image.layout == dense_layout(image.type.shape) && image.layout != channels_last(image);
}

bool is_conversion(const Task& task) {
  return task.kind == Kind::copy && task.inputs.size() == 1 && task.inputs[0].type == task.output.type;
}

bool is_float_matrix(const Operand& operand) {
  const Shape& shape = operand.type.shape;
  return operand.type.dtype == DType::float32 && shape.size() >= 2 && !shape.back().is(1) &&
         !shape[shape.size() - 2].is(1);
}

bool is_plain_conv(const Task& task) {
  return task.kind == Kind::conv && std::get<op::Conv>(task.anchor).groups == 1 && task.inputs[1].constant &&
         arithmetic_of(task.anchor) == op::Arithmetic::plain;
}

bool is_pointwise(const Task& task) {
  return is_plain_conv(task) && task.inputs[0].type.dtype == DType::float32 &&
         task.output.type.shape.size() == 4 && !slides(task);
}

class Layouts {
 public:
  Layouts(Program& program, const Target& target)
      : program_(program), block_(target.is_gpu() ? 0 : target.vector_bytes / size_of(DType::float32)) {}

  void run() {
    std::map<int64_t, int64_t> copy_before;
    std::map<int64_t, int64_t> copy_after;
    std::map<int64_t, int64_t> blocked_writer;
    for (const Edge& edge : find_edges(program_)) {
      offer_swap(edge);
      if (can_block_for_depthwise(edge)) {
        blocked_writer[edge.to] = edge.from;
        offer_blocked({edge.from, edge.to});
      } else if (blocked_writer.contains(edge.from) && edge.input == 0 && is_pointwise(task_of(edge.to))) {
        offer_blocked({blocked_writer.at(edge.from), edge.from, edge.to});
      }
      if (edge.input == 0 && is_conversion(task_of(edge.from))) copy_before[edge.to] = edge.from;
      if (is_conversion(task_of(edge.to))) copy_after[edge.from] = edge.to;
    }
    for (int64_t step = 0; step < std::ssize(program_.steps); ++step) {
      const auto or_itself = [&](const auto& copies) {
        return copies.contains(step) ? copies.at(step) : step;
      };
      offer_image_layouts(or_itself(copy_before), step, or_itself(copy_after));
    }
  }

 private:
  const Task& task_of(int64_t step) const { return program_.tasks[program_.steps[step].task]; }

  Step with_task(Step step, Task task) {
    step.task = std::ssize(program_.tasks);
    program_.tasks.push_back(std::move(task));
    return step;
  }

  void offer_swap(const Edge& edge) {
    Task writer = task_of(edge.from);
    Task matmul = task_of(edge.to);
    const bool writes_any_layout = std::holds_alternative<op::MatMul>(writer.anchor) ||
                                   writer.kind == Kind::softmax || writer.kind == Kind::layer_norm ||
                                   writer.kind == Kind::elementwise;
    if (!std::holds_alternative<op::MatMul>(matmul.anchor) ||
        arithmetic_of(matmul.anchor) != op::Arithmetic::plain || edge.input > 1 ||
        matmul.inputs[0].constant || matmul.inputs[1].constant || !writes_any_layout ||
        !is_float_matrix(writer.output))
      return;
    const int64_t last = std::ssize(writer.output.type.shape) - 1;
    AxisOrder order = memory_order(writer.output.layout);
    std::iter_swap(std::ranges::find(order, last - 1), std::ranges::find(order, last));
    matmul.inputs[edge.input].layout = writer.output.layout = dense_layout(writer.output.type.shape, order);
    program_.offers.push_back({"swapped",
                               {edge.from, edge.to},
                               {with_task(program_.steps[edge.from], with_new_key(writer)),
                                with_task(program_.steps[edge.to], with_new_key(matmul))}});
  }

  bool can_block_for_depthwise(const Edge& edge) const {
    const Task& reader = task_of(edge.to);
    if (block_ == 0 || edge.input != 0 || reader.kind != Kind::depthwise ||
        !is_plain_conv(task_of(edge.from)))
      return false;
    const Operand& passed = reader.inputs[0];
    const Expr& channels = passed.type.shape[1];
    return passed.type.dtype == DType::float32 && passed.layout == channels_last(passed) &&
           reader.output.layout == channels_last(reader.output) && (channels % block_).is(0) &&
           channels.as_integer() >= kLeastBlocks * block_ && most_bytes(passed.type) >= kLeastImageBytes;
  }

  // Each step passes its result to the next in blocks.
  void offer_blocked(const std::vector<int64_t>& path) {
    Offer offered{"blocked", path};
    for (const int64_t step : path) {
      Task task = task_of(step);
      if (step != path.front()) task.inputs[0].layout = blocked_layout(task.inputs[0].type.shape, block_);
      if (step != path.back()) task.output.layout = blocked_layout(task.output.type.shape, block_);
      offered.steps.push_back(with_task(program_.steps[step], with_new_key(task)));
    }
    program_.offers.push_back(std::move(offered));
  }

  // `first` and `last` are the copies around the step, or the step itself.
  void offer_image_layouts(int64_t first, int64_t step, int64_t last) {
    const Task task = task_of(step);
    if (!std::holds_alternative<op::Conv>(task.anchor) && task.kind != Kind::pool) return;
    const Operand source = task_of(first).inputs[0];
    const Shape& shape = source.type.shape;
    // Vectors along fewer channels are mostly idle.
    constexpr int64_t kLeastChannels = 4;
    if (source.constant || is_global_pool(task.anchor, source.type) || shape[1]->range.max < kLeastChannels ||
        most_bytes(source.type) < kLeastImageBytes)
      return;
    const Layout planes = dense_layout(shape);
    if (task.kind == Kind::depthwise &&
        suits_planes(task.anchor, {source.type, planes}, task.inputs[1].type)) {
      const Operand target = task_of(last).output;
      if (!is_planar(source) && !is_planar(target)) return;
      offer("planar", first, step, last, planes, dense_layout(target.type.shape));
      offer("channels_last", first, step, last, channels_last(source), channels_last(target));
    } else if (is_planar(source)) {
      if (task.kind == Kind::conv) offer("planar", first, step, step, planes, task.output.layout);
      offer("channels_last", first, step, step, channels_last(source), task.output.layout);
    }
  }

  // Offers the step with these layouts for its data and its result, unless it already has them.
  void offer(const char* name, int64_t first, int64_t step, int64_t last, const Layout& data,
             const Layout& result) {
    Task task = task_of(step);
    if (task.inputs[0].layout == data && task.output.layout == result) return;
    const Operand source = task_of(first).inputs[0];
    const Operand target = task_of(last).output;
    task.inputs[0].layout = data;
    task.output.layout = result;
    Offer offered{name, {first, step, last}};
    offered.replaces.erase(std::ranges::unique(offered.replaces).begin(), offered.replaces.end());

    Step own = with_task(program_.steps[step], with_new_key(task));
    own.arguments[0] = program_.steps[first].arguments[0];
    own.arguments.back() = program_.steps[last].arguments.back();
    if (source.layout != data) {
      const Argument from = std::exchange(own.arguments[0], add_temporary(source.type));
      offered.steps.push_back(
          conversion(source, task.inputs[0], {.arguments = {from, own.arguments[0]}, .nodes = own.nodes}));
    }
    offered.steps.push_back(own);
    if (target.layout != result) {
      const Argument from = offered.steps.back().arguments.back() = add_temporary(target.type);
      offered.steps.push_back(
          conversion(task.output, target, {.arguments = {from, own.arguments.back()}, .nodes = own.nodes}));
    }
    program_.offers.push_back(std::move(offered));
  }

  Argument add_temporary(const TensorType& type) {
    program_.buffers.push_back({.bytes = most_bytes(type)});
    return {std::ssize(program_.buffers) - 1};
  }

  Step conversion(const Operand& from, const Operand& to, Step step) {
    const Operator identity = function_named("identity", from.type.dtype);
    return with_task(std::move(step), make_task(identity, define(identity, {from.type}), {from}, to));
  }

  Program& program_;
  int64_t block_;  // Channels in a block. 0 on a GPU, where a warp reads many vectors of them at once.
};

}  // namespace

void offer_layouts(Program& program, const Target& target) { Layouts(program, target).run(); }

}  // namespace hone
