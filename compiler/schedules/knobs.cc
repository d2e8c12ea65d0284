// The pieces that the families build their spaces from, and read their schedules with.
#include <algorithm>
#include <cstdlib>

#include "compiler/schedules/families.h"

namespace hone {

Knob knob_of(std::string name, const std::vector<int64_t>& values) {
  Knob knob{std::move(name), {}};
  for (const int64_t value : values) {
    if (std::ranges::find(knob.values, KnobValue(value)) == knob.values.end())
      knob.values.emplace_back(value);
  }
  return knob;
}

int64_t nearest_value(const Space& space, const std::string& knob, int64_t wanted) {
  const auto distance = [&](const KnobValue& value) { return std::abs(std::get<int64_t>(value) - wanted); };
  return std::get<int64_t>(
      std::ranges::min(std::ranges::find(space, knob, &Knob::name)->values, {}, distance));
}

Schedule nearest_schedule(const Space& space, const Schedule& wanted) {
  Schedule first;
  for (const Knob& knob : space) first[knob.name] = knob.values[0];
  return adapt(space, wanted, first);
}

int64_t number_of(const Schedule& schedule, const std::string& knob) {
  return std::get<int64_t>(schedule.at(knob));
}

const std::string& word_of(const Schedule& schedule, const std::string& knob) {
  return std::get<std::string>(schedule.at(knob));
}

Knob block_knob(std::string name, std::vector<int64_t> sizes, const Expr& extent) {
  std::erase_if(sizes, [&](int64_t size) { return size >= extent->range.max; });
  sizes.push_back(0);
  return knob_of(std::move(name), sizes);
}

int64_t block_within(const Space& space, const std::string& knob, int64_t limit, const Expr& extent) {
  if (extent->range.max <= limit) return 0;
  const std::vector<KnobValue>& values = std::ranges::find(space, knob, &Knob::name)->values;
  int64_t block = std::get<int64_t>(values[0]);
  for (const KnobValue& value : values) {
    if (std::get<int64_t>(value) <= limit) block = std::max(block, std::get<int64_t>(value));
  }
  return block;
}

bool shares_packing(const Task& task, int64_t operand) {
  return task.inputs[operand].constant && (task.in_dynamic_chain || reads_dimensions(task.definition));
}

bool has_value(const Schedule& schedule, const std::string& knob, const KnobValue& value) {
  return schedule.contains(knob) && schedule.at(knob) == value;
}

Knob width_knob(int64_t lanes, int count) {
  std::vector<int64_t> widths;
  while (count > 0) widths.push_back(std::max<int64_t>(lanes >> --count, 1));
  return knob_of("vector_width", widths);
}

int full_lanes(const Task& task, const Target& target) {
  // HVX and NEON load part of a register so slowly that several registers of wide values cost less.
  const bool is_plain = task.kind == Kind::elementwise || task.kind == Kind::pool;
  if (is_plain && target.architecture != Architecture::x86_64 && target.vector_bytes >= 16)
    return static_cast<int>(target.vector_bytes / size_of(task.output.type.dtype));
  const bool keeps_width = task.kind == Kind::copy || task.kind == Kind::pad || task.kind == Kind::concat ||
                           (task.kind == Kind::pool && task.definition.stages.size() == 1);
  // Narrower elements are widened to four bytes by most arithmetic.
  int64_t widest = keeps_width ? 1 : 4;
  for (const Stage& stage : task.definition.stages) widest = std::max(widest, size_of(stage.type.dtype));
  return static_cast<int>(target.vector_bytes / widest);
}

}  // namespace hone
