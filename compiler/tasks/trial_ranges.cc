// Chooses a trial's random inputs, which must expose a wrong kernel and let every right one pass.
//
// Each input gets a range of values, and the interpreter computes the expected result at a few sampled
// positions (spots). Signed floats are preferred. Positive ones are used if a sum feeds a pole, such as a
// division, or if over a tenth of the sampled results are not finite.
//
// For example, a float matmul with K = 900 draws A from [-1, 1] and B from [-0.1, 0.1], so that its sums are
// of order 1. A gather from 50 rows draws its indices from [0, 49].
#include "compiler/tasks/trial_ranges.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/eval/interpreter.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/block_weights.h"
#include "compiler/tasks/poles.h"
#include "compiler/tasks/row_tiles.h"
#include "compiler/tasks/views.h"
#include "runtime/trial_abi.h"

namespace hone {
namespace {

constexpr int64_t kSpots = 48;

// The indices that a gather accepts.
ValueRange index_range(const Operator& gather, const TensorType& data, const TensorType& indices) {
  int64_t first = 0;
  int64_t count = 1;
  if (const auto* plain = std::get_if<op::Gather>(&gather)) first = plain->axis;
  if (const auto* elements = std::get_if<op::GatherElements>(&gather)) first = elements->axis;
  if (const auto* nd = std::get_if<op::GatherND>(&gather)) {
    first = nd->batch_axes;
    count = indices.shape.back()->integer;
  }
  int64_t least = int64_t{1} << std::min<int64_t>(8 * size_of(indices.dtype) - 1, 24);
  for (int64_t axis = first; axis < first + count; ++axis)
    least = std::min(least, data.shape[axis]->range.min);
  return {0, static_cast<double>(std::max<int64_t>(least - 1, 0))};
}

ValueRange as_reals(Range range) { return {static_cast<double>(range.min), static_cast<double>(range.max)}; }

ValueRange plain_range(DType dtype, bool positive) {
  if (is_float(dtype)) return positive ? ValueRange{0.25, 0.75} : ValueRange{-1, 1};
  if (dtype == DType::boolean) return {0, 1};
  if (is_8_bit(dtype) && !positive) return as_reals(range_of(dtype));
  if (dtype == DType::int16 && !positive) return {-255, 255};
  return positive || !is_signed_integer(dtype) ? ValueRange{0, 3} : ValueRange{-3, 3};
}

// The input that holds the shift count of the task's first integer rescale.
std::optional<int64_t> first_shift(const Task& task) {
  std::optional<int64_t> found;
  visit(task.definition.result().body, [&](const Expr& node) {
    if (found || node->op != Op::shift_right || node->args[1]->op != Op::element) return;
    const int64_t tensor = node->args[1]->integer;
    if (tensor < std::ssize(task.inputs) && task.inputs[tensor].values.value_or(Range()).min >= 0)
      found = tensor;
  });
  return found;
}

// The first tensor numbered below `end` that a formula reads: a float one if `of_floats`, and otherwise not.
std::optional<int64_t> first_read(const Expr& formula, int64_t end, bool of_floats) {
  std::optional<int64_t> found;
  visit(formula, [&](const Expr& node) {
    if (!found && node->op == Op::element && node->integer < end && is_float(node->type.dtype) == of_floats)
      found = node->integer;
  });
  return found;
}

// A float input that multiplies bytes, or a sum of their products, is a quantisation scale. Its range is
// shrunk so that the scaled values are of order 1.
void shrink_scales(const Task& task, std::vector<ValueRange>& ranges) {
  constexpr double kByte = 128;
  const int64_t inputs = std::ssize(task.inputs);
  const auto depth = static_cast<double>(task.typical(element_count(task.definition.stages[0].reduce_shape)));
  std::map<int64_t, double> sizes;
  for (const Stage& stage : task.definition.stages) {
    visit(stage.body, [&](const Expr& node) {
      if ((node->op != Op::mul && node->op != Op::fma) || node->args[0]->op != Op::cast) return;
      const std::optional<int64_t> integers = first_read(node->args[0], inputs + 1, false);
      const std::optional<int64_t> scale = first_read(node->args[1], inputs, true);
      if (!integers || !scale) return;
      const bool is_sum = *integers == inputs || stage.reduction == Reduction::sum;
      if (is_sum ? arithmetic_of(task.anchor) != op::Arithmetic::plain
                 : is_8_bit(task.inputs[*integers].type.dtype))
        sizes[*scale] = is_sum ? kByte * kByte / 2 * std::sqrt(std::max(depth, 1.0)) : kByte;
    });
  }
  for (const auto& [scale, size] : sizes)
    ranges[scale] = {ranges[scale].min / size, ranges[scale].max / size};
}

std::vector<ValueRange> ranges_of(const Task& task, bool positive, std::span<const int64_t> dims) {
  std::vector<ValueRange> ranges;
  for (const Task& stage : task.fused_stages) {
    std::vector<ValueRange> own =
        first_shift(stage) ? make_trial_data(stage, dims).ranges : ranges_of(stage, positive, dims);
    if (stage.fed_input >= 0) own.erase(own.begin() + stage.fed_input);
    ranges.insert(ranges.end(), own.begin(), own.end());
  }
  if (!task.fused_stages.empty()) return ranges;
  for (const Operand& input : task.inputs)
    ranges.push_back(input.values ? as_reals(*input.values) : plain_range(input.type.dtype, positive));
  if (task.kind == Kind::gather || task.kind == Kind::scatter)
    ranges[1] = index_range(task.anchor, task.inputs[0].type, task.inputs[1].type);

  // B is scaled as a network's weights are, so that sums stay of order 1.
  const bool multiplies =
      std::holds_alternative<op::MatMul>(task.anchor) || std::holds_alternative<op::Conv>(task.anchor);
  if (multiplies && is_float(task.inputs[1].type.dtype)) {
    const auto terms =
        static_cast<double>(task.typical(element_count(task.definition.stages[0].reduce_shape)));
    const double scale = positive ? 2 / std::max(terms, 1.0) : 3 / std::sqrt(std::max(terms, 1.0));
    ranges[1] = {ranges[1].min * scale, ranges[1].max * scale};
  }
  if (const auto* blocks = std::get_if<op::BlockMatMul>(&task.anchor)) {
    const double codes = 1 << blocks->bits;
    const double scale =
        8 / codes / std::sqrt(static_cast<double>(task.typical(sum_of(task).reduce_shape[0])));
    ranges[kBlockCodes] = {0, UINT8_MAX};
    ranges[kBlockScales] = {ranges[kBlockScales].min * scale, ranges[kBlockScales].max * scale};
    if (blocks->has_zeros) ranges[kBlockZeros] = {0, codes - 1};
    return ranges;
  }
  // A mask of ones leaves attention the work that it usually has.
  for (size_t input = 0; input < ranges.size() && std::holds_alternative<op::Attention>(task.anchor);
       ++input) {
    if (!is_float(task.inputs[input].type.dtype)) ranges[input] = {1, 1};
  }
  shrink_scales(task, ranges);
  return ranges;
}

Tensor trial_memory(const Operand& operand, int64_t number, ValueRange range, std::span<const int64_t> dims) {
  Tensor memory(operand.type.dtype, {evaluate_extent(span_of(operand.layout, operand.type.shape), dims)});
  const int integral = is_float(memory.dtype()) ? 0 : 1;
  for (int64_t i = 0; i < memory.size(); ++i) {
    memory.set_real(i, hone_trial_value(number, i, range.min, range.max, integral));
  }
  return memory;
}

// The task's definition with each input as flat memory. Like a kernel, it carries on after a failed
// `require`.
Definition over_memory(const Task& task) {
  Definition flat = task.definition;
  for (size_t i = 0; i < task.inputs.size(); ++i) {
    flat.inputs[i].shape = {span_of(task.inputs[i].layout, task.inputs[i].type.shape)};
  }
  for (Stage& stage : flat.stages) {
    stage.body = rewrite(stage.body, [&](const Expr& it) {
      if (it->op == Op::require) return it->args[1];
      if (it->op != Op::element || it->integer >= std::ssize(task.inputs)) return it;
      const Expr position =
          position_of(task.inputs[it->integer].layout, {it->args.begin() + 2, it->args.end()});
      return element_if(it->args[0], it->integer, it->type.dtype, {position}, it->args[1]);
    });
  }
  return flat;
}

bool mostly_finite(const Tensor& values) {
  int64_t finite = 0;
  for (int64_t i = 0; i < values.size(); ++i) finite += std::isfinite(values.real_at(i)) ? 1 : 0;
  return 10 * finite >= 9 * values.size();
}

size_t distinct_in(const Tensor& values) {
  std::set<double> seen;
  for (int64_t i = 0; i < values.size(); ++i) seen.insert(values.real_at(i));
  return seen.size();
}

// Which of `count` results to check: the first and last, which lie on borders, and a random sample.
std::vector<int64_t> choose_spots(int64_t count) {
  std::vector<int64_t> spots;
  for (int64_t spot = 0; spot < std::min(kSpots, count); ++spot) {
    const auto scattered =
        static_cast<int64_t>(hone_trial_value(0, spot, 0, static_cast<double>(count - 1), 1));
    spots.push_back(count <= kSpots || spot == 0 ? spot : spot == 1 ? count - 1 : scattered);
  }
  return spots;
}

// For one result of a large fused kernel, the interpreter computes a whole row or pixel of each stage. To
// save time, the spots keep their columns but are moved into a few rows.
void share_rows(const Task& task, const Shape& shape, std::vector<int64_t>& spots) {
  constexpr int64_t kLargeFlop = 100'000'000;
  constexpr size_t kRows = 4;
  if (task.fused_stages.empty() || flop_of(task) < kLargeFlop) return;
  const size_t column = is_of_images(task.fused_stages) ? 1 : shape.size() - 1;
  for (size_t spot = kRows; spot < spots.size(); ++spot) {
    Indices at = unflatten(spots[spot % kRows], shape);
    at[column] = unflatten(spots[spot], shape)[column];
    spots[spot] = flatten(at, shape)->integer;
  }
}

// Random bytes give larger sums than a model's data, and would saturate. So this tries larger shifts for the
// rescale, and keeps the one that gives the most distinct results.
void shift_further(const Task& task, std::vector<Tensor> inputs, const std::vector<int64_t>& spots,
                   std::span<const int64_t> dims, TrialData& data) {
  const std::optional<int64_t> shift = first_shift(task);
  if (!shift || !task.fused_stages.empty()) return;
  const Operand& operand = task.inputs[*shift];
  const auto end = static_cast<double>(8 * size_of(operand.type.dtype) - 2);
  for (ValueRange further = data.ranges[*shift]; further.min < end; further.min += 1) {
    further.max = std::max(further.max, further.min);
    inputs[*shift] = trial_memory(operand, *shift, further, dims);
    const Tensor results = evaluate_at(over_memory(task), inputs, spots, dims);
    if (distinct_in(results) <= distinct_in(data.results)) continue;
    data.results = results;
    data.ranges[*shift] = further;
  }
}

}  // namespace

TrialData make_trial_data(const Task& task, std::span<const int64_t> dims) {
  TrialData data;
  Shape shape;
  for (const Expr& extent : task.output.type.shape) shape.emplace_back(evaluate_extent(extent, dims));
  std::vector<int64_t> spots = choose_spots(element_count(shape)->integer);
  share_rows(task, shape, spots);
  for (const int64_t spot : spots)
    data.positions.push_back(evaluate_extent(position_of(task.output.layout, unflatten(spot, shape)), dims));
  for (const bool positive : {has_pole_after_sum(task), true}) {
    data.ranges = ranges_of(task, positive, dims);
    std::vector<Tensor> inputs;
    for (int64_t i = 0; i < std::ssize(task.inputs); ++i) {
      inputs.push_back(trial_memory(task.inputs[i], i, data.ranges[i], dims));
    }
    data.results = evaluate_at(over_memory(task), inputs, spots, dims);
    shift_further(task, std::move(inputs), spots, dims, data);
    if (mostly_finite(data.results)) break;
  }
  return data;
}

ValueRange range_of_input(const Graph& graph, const std::vector<std::vector<NodeId>>& users, NodeId input) {
  const DType dtype = graph[input].type.dtype;
  if (is_float(dtype)) return {-1, 1};
  // 0 and 1 suit a mask. A wider range is known to be safe only for an input that is used just as gather
  // indices.
  std::optional<ValueRange> range;
  for (const NodeId user : users[input]) {
    if (user == kOutside) continue;
    const Node& node = graph[user];
    ValueRange accepted{0, 1};
    if (is_view(node)) accepted = range_of_input(graph, users, user);
    if (kind_of(node.op) == Kind::gather && node.inputs[1] == input) {
      accepted = index_range(node.op, graph[node.inputs[0]].type, graph[input].type);
    }
    if (!range || accepted.max < range->max) range = accepted;
  }
  return range.value_or(ValueRange{0, 1});
}

}  // namespace hone
