// In memory, a concat's result (the joined tensor) is a series of rows, each with one run of elements from
// each input (part). A part that fills a buffer of its own, in the same order of axes, can live in the joined
// tensor instead. Every step that uses the buffer then steps over the other parts' runs. For channels-last
// parts of 16 and 32 channels, the second starts at element 16, and its strides of 32 and 32 * W become 48
// and 48 * W.
//
// The parts that cannot move are still copied: neighbours by one smaller concat, and a part in another order
// by a transposition of its own.
#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

// With shorter runs, a part's kernels would share cache lines with the other parts, and fill no vectors.
constexpr int64_t kShortRunBytes = 64;
// A smaller part is gathered as quickly as it is transposed.
constexpr int64_t kLeastTransposedBytes = int64_t{64} << 10;

// One argument of a step.
struct Use {
  Step* step = nullptr;
  size_t position = 0;
};

// A use's new layout and argument once its buffer has moved into the joined tensor.
struct Moved {
  Use use;
  Layout layout;
  Argument argument;
};

// Where a part lies in the joined tensor, in elements.
struct Slot {
  Argument start;
  int64_t run = 0;
  Expr pitch;  // From one run to the next.
};

// The joined tensor's layout, for one of its parts.
Layout layout_of_part(const Operand& joined, const Shape& part) {
  Layout layout = joined.layout;
  for (size_t axis = 0; axis < part.size(); ++axis) {
    if (part[axis].is(1)) layout.strides[axis] = 0;
  }
  return layout;
}

bool is_plain_concat(const Task& task) {
  const auto* concat = std::get_if<op::Concat>(&task.anchor);
  if (concat == nullptr) return false;
  Expr extent = 0;
  for (const TensorType& input : task.definition.inputs) {
    Shape shape = input.shape;
    if (shape.size() != task.output.type.shape.size()) return false;
    extent = extent + std::exchange(shape[concat->axis], task.output.type.shape[concat->axis]);
    if (TensorType{input.dtype, shape} != task.output.type) return false;
  }
  return extent == task.output.type.shape[concat->axis] &&
         task.definition.stages == define(task.anchor, task.definition.inputs).stages;
}

bool has_vectors_along_channels(Kind kind) {
  return kind == Kind::conv || kind == Kind::depthwise || kind == Kind::pool || kind == Kind::matmul;
}

bool writes_any_strides(Kind kind) {
  return has_vectors_along_channels(kind) || kind == Kind::elementwise || kind == Kind::compute ||
         kind == Kind::copy || kind == Kind::concat;
}

// An operand's layout and first element once its buffer has moved into the slot. Empty unless each of its
// axes either stays inside a run or steps over whole runs.
std::optional<std::pair<Layout, int64_t>> spread(const Operand& operand, int64_t first, const Slot& slot) {
  Layout layout = operand.layout;
  Expr last_in_run = first % slot.run;
  for (size_t axis = 0; axis < layout.strides.size(); ++axis) {
    Expr& stride = layout.strides[axis];
    if (const std::optional<Expr> runs = divide_exactly(stride, slot.run)) {
      stride = *runs * slot.pitch;
    } else {
      if (stride->range.min < 0) return {};
      last_in_run = last_in_run + (operand.type.shape[axis] - 1) * stride;
    }
  }
  const std::optional<int64_t> start = (first / slot.run * slot.pitch + first % slot.run).as_integer();
  if (!layout.start.is(0) || last_in_run->range.max >= slot.run || !start) return {};
  return std::pair(layout, *start);
}

class Mover {
 public:
  Mover(Program& program, int64_t alignment)
      : program_(program), alignment_(alignment), steps_(program.steps.begin(), program.steps.end()) {
    for (Step& step : steps_) note_uses(step);
  }

  // An inner concat goes first, and its whole buffer may then move into an outer one.
  void run() {
    for (auto step = steps_.begin(); step != steps_.end(); ++step) {
      if (is_plain_concat(program_.tasks[step->task])) replace(step);
    }
    std::erase_if(steps_, [](const Step& step) { return step.arguments.empty(); });
    program_.steps.assign(steps_.begin(), steps_.end());
  }

 private:
  void note_uses(Step& step) {
    for (size_t k = 0; k < step.arguments.size(); ++k) uses_[step.arguments[k].buffer].push_back({&step, k});
  }

  Operand& operand_of(const Use& use) {
    Task& task = program_.tasks[use.step->task];
    return use.position < task.inputs.size() ? task.inputs[use.position] : task.output;
  }

  // The slot of each part of a concat. Empty unless every part starts at a fixed and aligned offset.
  std::vector<Slot> slots_of(const Task& concat, Argument start) const {
    const int64_t axis = std::get<op::Concat>(concat.anchor).axis;
    const Expr& stride = concat.output.layout.strides[axis];
    std::vector<Slot> slots;
    for (const Operand& part : concat.inputs) {
      const int64_t run = (part.type.shape[axis] * stride).as_integer().value_or(0);
      if (run == 0 || run * size_of(part.type.dtype) % alignment_ != 0) return {};
      slots.push_back({start, run, concat.output.type.shape[axis] * stride});
      start.byte_offset += run * size_of(part.type.dtype);
    }
    return slots;
  }

  // The new layout and address for each other use of a part's buffer. Empty if the buffer cannot move.
  std::vector<Moved> plan_move(const Use& part, const Operand& joined, const Slot& slot) {
    const Operand& whole = operand_of(part);
    const Argument& argument = part.step->arguments[part.position];
    const Buffer& buffer = program_.buffers[argument.buffer];
    const int64_t size = size_of(whole.type.dtype);
    const Expr count = element_count(whole.type.shape);
    // A slice may fill its buffer at the largest dimensions only, and its writer would overrun a smaller
    // result.
    const bool fills_buffer = buffer.written_bytes.defined() && buffer.written_bytes == count * size;
    if (buffer.storage != Storage::temporary || argument.byte_offset != 0 || argument.shift.defined() ||
        !fills_buffer || whole.layout != dense_layout(whole.type.shape, memory_order(joined.layout)))
      return {};
    std::vector<Moved> moves;
    for (const Use& use : uses_[argument.buffer]) {
      if (use.step->arguments.empty() || (use.step == part.step && use.position == part.position)) continue;
      // A part written in another block does not move, so that no buffer is written both inside a loop and
      // before it.
      if (use.step->arguments[use.position].shift.defined() ||
          (use.position + 1 == use.step->arguments.size() && use.step->block != part.step->block))
        return {};
      const Kind kind = program_.tasks[use.step->task].kind;
      const bool writes = use.position + 1 == use.step->arguments.size();
      const int64_t first = use.step->arguments[use.position].byte_offset / size;
      std::optional moved = std::pair(operand_of(use).layout, first);
      if (!count.is(slot.run)) {
        const bool suits = slot.run * size >= kShortRunBytes
                               ? !writes || writes_any_strides(kind)
                               : writes && has_vectors_along_channels(kind) && slot.run > 1;
        moved = suits ? spread(operand_of(use), first, slot) : std::nullopt;
      }
      if (use.step == part.step || !moved || moved->second * size % alignment_ != 0) return {};
      moves.push_back(
          {use, moved->first, {slot.start.buffer, slot.start.byte_offset + moved->second * size}});
    }
    return moves;
  }

  void apply(const Moved& move) {
    move.use.step->arguments[move.use.position] = move.argument;
    uses_[move.argument.buffer].push_back(move.use);
    if (std::exchange(operand_of(move.use).layout, move.layout) == move.layout) return;
    Task& task = program_.tasks[move.use.step->task];
    task = with_new_key(task);
  }

  // A step that copies the parts from `first` up to `end` into their slots.
  Step copy_parts(const Step& whole, const Task& concat, size_t first, size_t end, const Slot& slot) {
    const Operator anchor =
        end - first > 1 ? concat.anchor : function_named("identity", concat.output.type.dtype);
    const auto range = [&](const auto& all) { return std::vector(all.begin() + first, all.begin() + end); };
    Definition definition = define(anchor, range(concat.definition.inputs));
    const TensorType type = definition.result().type;
    Step step = whole;
    step.task = std::ssize(program_.tasks);
    step.arguments = range(whole.arguments);
    step.arguments.push_back(slot.start);
    program_.tasks.push_back(make_task(anchor, std::move(definition), range(concat.inputs),
                                       {type, layout_of_part(concat.output, type.shape)}));
    return step;
  }

  void replace(std::list<Step>::iterator step) {
    const Task concat = program_.tasks[step->task];
    const std::vector<Slot> slots = slots_of(concat, step->arguments.back());
    const int64_t innermost = memory_order(concat.output.layout).back();
    std::vector<std::vector<Moved>> moves;
    std::vector<bool> alone;  // Whether the part moves or is transposed.
    int64_t gained = 0;
    for (size_t k = 0; k < slots.size(); ++k) {
      const Operand& part = concat.inputs[k];
      const int64_t count = element_count(part.type.shape)->range.max;
      moves.push_back(plan_move({&*step, k}, concat.output, slots[k]));
      const bool transposes = memory_order(part.layout).back() != innermost &&
                              !part.type.shape[innermost].is(1) &&
                              count * size_of(part.type.dtype) >= kLeastTransposedBytes;
      alone.push_back(!moves[k].empty() || transposes);
      gained += alone[k] ? count : 0;
    }
    // Moving changes strides, so kernels that were one task become several, each of which must be tuned. That
    // is not worth it for under half of a concat, as in a DenseNet.
    if (slots.empty() || 2 * gained < element_count(concat.output.type.shape)->range.max) return;

    for (size_t first = 0, end = 1; first < slots.size(); first = end++) {
      while (!alone[first] && end < slots.size() && !alone[end]) ++end;
      for (const Moved& move : moves[first]) apply(move);
      if (moves[first].empty())
        note_uses(*steps_.insert(step, copy_parts(*step, concat, first, end, slots[first])));
    }
    step->arguments.clear();
  }

  Program& program_;
  int64_t alignment_;
  std::list<Step> steps_;                     // A step with no arguments has been replaced.
  std::map<int64_t, std::vector<Use>> uses_;  // By buffer.
};

}  // namespace

void write_concats_in_place(Program& program, int64_t alignment) { Mover(program, alignment).run(); }

}  // namespace hone
