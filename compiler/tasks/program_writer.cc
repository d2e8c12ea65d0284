#include "compiler/tasks/program_writer.h"

#include <algorithm>
#include <utility>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/functions.h"
#include "compiler/tasks/saturation.h"
#include "runtime/cuda/kernel.h"

namespace hone {
namespace {

std::optional<Range> values_in(const Tensor& tensor) {
  if ((tensor.dtype() != DType::int32 && tensor.dtype() != DType::int64) || tensor.size() == 0) return {};
  Range range{INT64_MAX, INT64_MIN};
  for (int64_t i = 0; i < tensor.size(); ++i)
    range = {std::min(range.min, tensor.integer_at(i)), std::max(range.max, tensor.integer_at(i))};
  // A trial's values pass through float64, which holds integers exactly only up to 2^53.
  return range.min > -(int64_t{1} << 53) && range.max < int64_t{1} << 53 ? std::optional(range)
                                                                         : std::nullopt;
}

}  // namespace

int64_t operand_alignment(const Target& target) { return target.is_gpu() ? HONE_GPU_ALIGNMENT : 1; }

ProgramWriter::ProgramWriter(Program& program, const Target& target) : program_(program), target_(target) {
  program_.blocks = {{.next = 1}};
}

Place ProgramWriter::add_place(const TensorType& type, Storage storage, int64_t port) {
  program_.buffers.push_back(
      {storage, port, most_bytes(type), {}, element_count(type.shape) * size_of(type.dtype)});
  return {std::ssize(program_.buffers) - 1, type, dense_layout(type.shape)};
}

// A view's start moves from its layout into the argument's address, if it is fixed or depends on a found
// dimension. So slices of one tensor share a task, and so do the iterations of a loop.
std::pair<Operand, Argument> ProgramWriter::operand_at(Place place) const {
  const Buffer& buffer = program_.buffers[place.buffer];
  const int64_t size = size_of(place.type.dtype);
  const int64_t unit = std::max<int64_t>(operand_alignment(target_) / size, 1);
  Expr& start = place.layout.start;
  const bool forward =
      std::ranges::all_of(place.layout.strides, [](const Expr& stride) { return stride->range.min >= 0; });
  const bool is_found = std::ranges::any_of(
      dimensions_in(start), [&](const Expr& dim) { return dim->integer >= std::ssize(program_.dims); });
  const bool is_weight = buffer.storage == Storage::constant && !is_found;
  // A constant operand may be packed when the library is built, so its start and strides must be known then.
  const bool constant = is_weight && start.as_integer() && static_extents(place.layout.strides);
  Argument argument{place.buffer};
  if (forward && is_found && (start % unit).is(0)) {
    argument.shift = std::exchange(start, 0) * size;
  } else if (forward && !constant) {
    const int64_t skipped = start.as_integer().value_or(0) / unit * unit;
    start = start - skipped;
    argument.byte_offset = skipped * size;
  }
  return {
      {place.type, std::move(place.layout), constant, is_weight ? values_in(buffer.contents) : std::nullopt},
      argument};
}

std::vector<Operand> ProgramWriter::take_inputs(const Operator& anchor, const std::vector<Place>& inputs,
                                                Step& step) const {
  std::vector<Operand> operands;
  for (const Place& input : inputs) {
    auto [operand, argument] = operand_at(input);
    operands.push_back(std::move(operand));
    step.arguments.push_back(argument);
  }
  if (target_.byte_dot == ByteDot::saturating && arithmetic_of(anchor) == op::Arithmetic::widened &&
      operands[1].constant)
    operands[1].rarely_saturates = rarely_saturates(program_.buffers[inputs[1].buffer].contents);
  return operands;
}

void ProgramWriter::append(const Operator& anchor, Definition definition, std::vector<Operand> inputs,
                           const Place& result, Step step) {
  if (element_count(result.type.shape).is(0)) return;
  auto [output, argument] = operand_at(result);
  step.arguments.push_back(argument);
  step.task = std::ssize(program_.tasks);
  step.block = block_number();
  program_.tasks.push_back(make_task(anchor, std::move(definition), std::move(inputs), std::move(output)));
  program_.steps.push_back(std::move(step));
}

Place ProgramWriter::add_step(const Operator& anchor, Definition definition, const std::vector<Place>& inputs,
                              const std::function<Layout(const std::vector<Operand>&)>& choose, Step step) {
  std::vector<Operand> operands = take_inputs(anchor, inputs, step);
  Place result = add_place(definition.result().type);
  result.layout = choose(operands);
  append(anchor, std::move(definition), std::move(operands), result, std::move(step));
  return result;
}

Place ProgramWriter::add_copy(const Place& from, const AxisOrder& order, const std::string& name) {
  const Operator identity = function_named("identity", from.type.dtype);
  return add_step(identity, define(identity, {from.type}), {from},
                  [&](const auto&) { return dense_layout(from.type.shape, order); }, {.nodes = {name}});
}

void ProgramWriter::copy_into(const Place& from, int64_t buffer, const Expr& start, const std::string& name) {
  Place to{buffer, from.type, dense_layout(from.type.shape)};
  to.layout.start = start;
  int64_t& bytes = program_.buffers[buffer].bytes;
  bytes = std::max(bytes, most_bytes({from.type.dtype, {start + element_count(from.type.shape)}}));
  program_.buffers[buffer].written_bytes = {};
  copy_to(from, to, name);
}

Place ProgramWriter::add_constant(const Node& constant) {
  const auto& own = std::get<op::Constant>(constant.op);
  const size_t hash = hash_of(constant);
  for (auto [known, end] = constants_.equal_range(hash); known != end; ++known) {
    if (own == op::Constant{program_.buffers[known->second].contents})
      return {known->second, constant.type, dense_layout(constant.type.shape)};
  }
  Place place = add_place(constant.type, Storage::constant);
  program_.buffers[place.buffer].contents = own.value;
  constants_.emplace(hash, place.buffer);
  return place;
}

void ProgramWriter::copy_to(const Place& from, const Place& to, const std::string& name) {
  const Operator identity = function_named("identity", from.type.dtype);
  Step step{.nodes = {name}};
  std::vector<Operand> operands = take_inputs(identity, {from}, step);
  append(identity, define(identity, {from.type}), std::move(operands), to, std::move(step));
}

int64_t ProgramWriter::end_block() {
  const int64_t ended = block_number();
  program_.blocks.push_back({.next = ended + 2, .repeats = block(ended).repeats});
  return ended;
}

}  // namespace hone
