#include "compiler/tasks/task.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "support/hash.h"

namespace hone {
namespace {

Kind kind_of_task(const Operator& anchor, const Definition& definition) {
  if (const auto* conv = std::get_if<op::Conv>(&anchor)) {
    const Shape& weights = definition.inputs[1].shape;
    if (conv->groups > 1 && weights[0].is(conv->groups) && weights[1].is(1)) return Kind::depthwise;
  }
  const Expr& body = definition.result().body;
  if (std::holds_alternative<op::Elementwise>(anchor) && body->op == Op::element) return Kind::copy;
  return kind_of(anchor);
}

// The hashes add what the text leaves out: constants' types, and dimensions' positions and ranges.
std::string fingerprint(const Task& task) {
  std::string text = to_string(task.definition);
  for (const Stage& stage : task.definition.stages) {
    text += fmt::format("{:x} {:x}\n", stage.body->hash, element_count(stage.type.shape)->hash);
  }
  const auto add = [&](const Operand& operand) {
    text += fmt::format("{} from {} {:x}{}\n", to_string(operand.layout.strides),
                        to_string(operand.layout.start), span_of(operand.layout, operand.type.shape)->hash,
                        operand.rarely_saturates ? " small constant"
                        : operand.constant       ? " constant"
                                                 : "");
    if (operand.layout.block > 0) text += fmt::format("in blocks of {}\n", operand.layout.block);
  };
  for (const Operand& input : task.inputs) add(input);
  add(task.output);
  return text;
}

int64_t operations_in(const Expr& body) {
  int64_t count = 0;
  visit(body, [&](const Expr& node) {
    const bool arithmetic = node->op >= Op::add && node->op <= Op::pow;
    if (arithmetic && node->type.dtype != DType::int64) count += node->op == Op::fma ? 2 : 1;
  });
  return count;
}

// As in BLAS: N if the operand is row-major once `transposed` is applied, and T if it is column-major.
char layout_letter(const Operand& operand, bool transposed) {
  const size_t rank = operand.type.shape.size();
  const bool by_columns = operand.layout.strides[rank - 2].is(1) && !operand.layout.strides[rank - 1].is(0);
  return by_columns != transposed ? 'T' : 'N';
}

}  // namespace

int64_t Task::typical(const Expr& extent) const {
  return tuned_at.empty() ? extent->range.max : evaluate_extent(extent, tuned_at);
}

int64_t most_bytes(const TensorType& type) {
  return range_over_sizes(element_count(type.shape)).max * size_of(type.dtype);
}

Task make_task(Operator anchor, Definition definition, std::vector<Operand> inputs, Operand output) {
  Task task{.kind = kind_of_task(anchor, definition)};
  task.anchor = std::move(anchor);
  task.definition = std::move(definition);
  task.inputs = std::move(inputs);
  task.output = std::move(output);
  task.key = to_string(task.kind) + "-" + sha256(fingerprint(task)).substr(0, 16);
  return task;
}

Task fuse_tasks(Kind kind, std::vector<Task> stages) {
  Task fused{.kind = kind, .anchor = op::Compute{"fused"}, .output = stages.back().output};
  std::vector<std::vector<int64_t>> numbers(stages.size());
  std::string keys;
  for (size_t k = 0; k < stages.size(); ++k) {
    keys += stages[k].key + std::to_string(stages[k].fed_input);
    for (const Operand& input : stages[k].inputs) {
      const bool fed = std::ssize(numbers[k]) == stages[k].fed_input;
      numbers[k].push_back(std::ssize(fused.inputs));
      if (fed) continue;
      fused.inputs.push_back(input);
      fused.definition.inputs.push_back(input.type);
    }
  }
  for (size_t k = 0; k < stages.size(); ++k) {
    if (k > 0) numbers[k][stages[k].fed_input] = numbers[k - 1].back();
    for (Stage formula : stages[k].definition.stages) {
      formula.body = renumber_tensors(formula.body, [&](int64_t tensor) { return numbers[k][tensor]; });
      numbers[k].push_back(fused.definition.add(std::move(formula)));
    }
  }
  fused.key = to_string(fused.kind) + "-" + sha256(keys).substr(0, 16);
  fused.fused_stages = std::move(stages);
  for (Task& stage : fused.fused_stages) stage.in_dynamic_kernel = reads_dimensions(fused.definition);
  return fused;
}

Task fused_stage_of(const Task& fused, size_t stage) {
  Task task = fused.fused_stages[stage];
  task.tuned_at = fused.tuned_at;
  return task;
}

Task with_new_key(const Task& task) {
  Task renewed = make_task(task.anchor, task.definition, task.inputs, task.output);
  return task.plain_sums ? with_plain_sums(std::move(renewed)) : renewed;
}

Task with_plain_sums(Task task) {
  if (!task.fused_stages.empty()) {
    std::ranges::transform(task.fused_stages, task.fused_stages.begin(), with_plain_sums);
    return fuse_tasks(task.kind, std::move(task.fused_stages));
  }
  task.plain_sums = (task.kind == Kind::conv || task.kind == Kind::matmul) && task.inputs[1].constant &&
                    task.inputs[1].type.dtype == DType::float32 &&
                    arithmetic_of(task.anchor) == op::Arithmetic::plain;
  if (task.plain_sums) task.key = to_string(task.kind) + "-" + sha256(task.key + " plain").substr(0, 16);
  return task;
}

const Stage& sum_of(const Task& task) {
  const auto* blocks = std::get_if<op::BlockMatMul>(&task.anchor);
  const bool is_attention = std::holds_alternative<op::Attention>(task.anchor);
  return task.definition.stages[is_attention ? 1 : blocks != nullptr && blocks->rounds_data ? 2 : 0];
}

bool is_global_pool(const Operator& anchor, const TensorType& data) {
  const auto* pool = std::get_if<op::Pool>(&anchor);
  if (pool == nullptr) return false;
  return shape_of(pool->kernel) == Shape(data.shape.begin() + 2, data.shape.end()) &&
         !op::is_padded(pool->window);
}

bool may_use_winograd(const op::Conv& conv, const TensorType& weights) {
  constexpr int64_t kMostTaps = 25;
  const std::optional<std::vector<int64_t>> shape = static_extents(weights.shape);
  if (!shape || shape->size() > 4 || conv.groups != 1 || conv.arithmetic != op::Arithmetic::plain ||
      weights.dtype != DType::float32)
    return false;
  for (size_t axis = 0; axis + 2 < shape->size(); ++axis) {
    const int64_t stride = conv.window.strides[axis];
    if (stride > 2 || (stride == 2 && (conv.window.dilations[axis] > 1 || shape->at(axis + 2) == 2)))
      return false;
  }
  const int64_t taps = shape->at(2) * (shape->size() == 4 ? shape->at(3) : 1);
  return shape->at(1) >= 8 && taps > 1 && taps <= kMostTaps;
}

bool is_winograd_shaped(const op::Conv& conv, const TensorType& weights) {
  return op::is_plain_3x3(conv, weights.shape) && may_use_winograd(conv, weights);
}

bool suits_planes(const Operator& anchor, const Operand& data, const TensorType& weights) {
  constexpr int64_t kMostTaps = 49;  // The kernel unrolls the taps.
  const auto* conv = std::get_if<op::Conv>(&anchor);
  const std::vector<int64_t> ones{1, 1};
  const Shape& shape = weights.shape;
  return conv != nullptr && conv->window.strides == ones && conv->window.dilations == ones &&
         conv->groups > 1 && weights.dtype == DType::float32 && static_extents(shape) &&
         shape[0].is(conv->groups) && shape[1].is(1) && (shape[2] * shape[3])->integer <= kMostTaps &&
         data.layout.strides[3].is(1);
}

int64_t flop_of(const Task& task) {
  if (task.kind == Kind::scatter) return element_count(task.inputs[2].type.shape)->range.max;
  int64_t flop = 0;
  for (size_t stage = 0; stage < task.fused_stages.size(); ++stage)
    flop += flop_of(fused_stage_of(task, stage));
  if (!task.fused_stages.empty()) return flop;
  for (const Stage& stage : task.definition.stages) {
    const bool is_product = &stage == &sum_of(task) && (arithmetic_of(task.anchor) != op::Arithmetic::plain ||
                                                        std::holds_alternative<op::BlockMatMul>(task.anchor));
    const int64_t each =
        is_product ? 2 : operations_in(stage.body) + (stage.reduction == Reduction::none ? 0 : 1);
    flop += each * task.typical(element_count(stage.type.shape)) *
            task.typical(element_count(stage.reduce_shape));
  }
  return flop;
}

std::string describe_shape(const Task& task) {
  if (!task.fused_stages.empty())
    return describe_shape(task.fused_stages[0]) + " > " + to_string(task.output.type.shape);
  const Stage& first = sum_of(task);
  if (kind_of(task.anchor) == Kind::matmul || kind_of(task.anchor) == Kind::attention) {
    Shape extents = first.type.shape;
    extents.insert(extents.end() - 1, first.reduce_shape[0]);
    while (extents.size() > 3 && extents[0].is(1)) extents.erase(extents.begin());
    return to_string(extents);
  }
  if (const auto* conv = std::get_if<op::Conv>(&task.anchor)) {
    std::vector<int64_t> strides = conv->window.strides;
    if (std::ranges::min(strides) == std::ranges::max(strides)) strides.resize(1);
    return to_string(task.inputs[0].type.shape) + " * " + to_string(task.inputs[1].type.shape) +
           (std::ranges::max(strides) > 1 ? fmt::format(" /{}", fmt::join(strides, ",")) : "");
  }
  const bool reduces = first.reduction != Reduction::none && !task.inputs.empty();
  return to_string(reduces ? task.inputs[0].type.shape : task.output.type.shape);
}

std::string describe_size(const Task& task) {
  std::map<int64_t, std::string> dims;
  for (const Stage& stage : task.definition.stages) {
    visit(element_count(stage.type.shape) * element_count(stage.reduce_shape), [&](const Expr& node) {
      if (node->op == Op::dimension)
        dims[node->integer] = fmt::format("{}={}", node->name, task.typical(node));
    });
  }
  std::string text;
  for (const auto& dim : dims) text += (text.empty() ? " at " : ", ") + dim.second;
  return text;
}

std::string describe_layout(const Task& task) {
  if (task.kind == Kind::matmul && !task.fused_stages.empty())
    return describe_layout(*std::ranges::find(task.fused_stages, Kind::matmul, &Task::kind));
  if (const auto* matmul = std::get_if<op::MatMul>(&task.anchor)) {
    return {layout_letter(task.inputs[0], matmul->transpose_a),
            layout_letter(task.inputs[1], matmul->transpose_b)};
  }
  if (std::holds_alternative<op::BlockMatMul>(task.anchor)) return "NT";
  const Layout& layout = task.output.layout;
  if (layout.block > 0) return fmt::format("{}c", layout.block);
  return fmt::format("{}", fmt::join(memory_order(layout), ","));
}

}  // namespace hone
