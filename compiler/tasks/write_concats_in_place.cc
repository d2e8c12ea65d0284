#include <algorithm>
#include <map>
#include <utility>

#include "compiler/tasks/step_passes.h"

namespace hone {
namespace {

// The joined tensor's layout, for one of its parts.
Layout layout_of_part(const Operand& joined, const Shape& part) {
  Layout layout = joined.layout;
  for (size_t axis = 0; axis < part.size(); ++axis) {
    if (part[axis].is(1)) layout.strides[axis] = 0;
  }
  return layout;
}

// The writer must keep its vectors along memory.
bool can_move(const Task& writer, const Operand& joined) {
  const bool slides = writer.kind == Kind::conv || writer.kind == Kind::depthwise ||
                      writer.kind == Kind::pool || writer.kind == Kind::matmul;
  const std::vector<Expr>& strides = writer.output.layout.strides;
  const auto innermost = std::ranges::find(strides, Expr(1));
  return slides && innermost != strides.end() && joined.layout.strides[innermost - strides.begin()].is(1);
}

bool has_epilogue(const Task& concat) {
  const int64_t axis = std::get<op::Concat>(concat.anchor).axis;
  Expr extent = 0;
  for (const TensorType& input : concat.definition.inputs) {
    Shape shape = input.shape;
    extent = extent + std::exchange(shape[axis], concat.output.type.shape[axis]);
    if (TensorType{input.dtype, shape} != concat.output.type) return true;
  }
  return extent != concat.output.type.shape[axis] ||
         concat.definition.stages != define(concat.anchor, concat.definition.inputs).stages;
}

bool move_parts(Program& program, const Step& step, const std::vector<Edge>& parts, int64_t alignment) {
  const Task& concat = program.tasks[step.task];
  const auto* join = std::get_if<op::Concat>(&concat.anchor);
  if (join == nullptr || parts.size() != concat.inputs.size()) return false;
  const Expr stride = concat.output.layout.strides[join->axis];
  const bool movable = std::ranges::all_of(parts, [&](const Edge& part) {
    const Task& writer = program.tasks[program.steps[part.from].task];
    const TensorType& type = writer.output.type;
    return type.shape.size() == concat.output.type.shape.size() && can_move(writer, concat.output) &&
           (type.shape[join->axis] * stride).as_integer() &&
           (type.shape[join->axis] * stride * size_of(type.dtype) % alignment).is(0);
  });
  if (!movable || has_epilogue(concat)) return false;

  Argument place = step.arguments.back();
  for (const Edge& part : parts) {
    Task& writer = program.tasks[program.steps[part.from].task];
    const TensorType type = writer.output.type;
    writer.output.layout = layout_of_part(concat.output, type.shape);
    writer = with_new_key(writer);
    program.steps[part.from].arguments.back() = place;
    place.byte_offset += (type.shape[join->axis] * stride)->integer * size_of(type.dtype);
  }
  return true;
}

}  // namespace

void write_concats_in_place(Program& program, int64_t alignment) {
  std::map<int64_t, std::vector<Edge>> by_reader;
  for (const Edge& edge : find_edges(program)) by_reader[edge.to].push_back(edge);
  for (const auto& [reader, parts] : by_reader) {
    if (move_parts(program, program.steps[reader], parts, alignment)) program.steps[reader].arguments.clear();
  }
  std::erase_if(program.steps, [](const Step& step) { return step.arguments.empty(); });
}

}  // namespace hone
