// Inside this folder: what a family supplies, and the pieces of a space that they share.
#pragma once

#include <string>
#include <vector>

#include "compiler/schedules/family.h"

namespace hone {

struct Family {
  bool (*takes)(const Task&);
  Space (*space)(const Task&, const Machine&);
  Schedule (*guess)(const Task&, const Machine&);
  Kernel (*lower)(const Task&, const Machine&, const Schedule&);
};

Family family_of(const Task& task);  // On a processor.

Family handover_family();  // A matmul with the kernel that writes its operand.
Family chain_family();
Family contraction_family();  // Float matmuls and convolutions.
Family dot_family();          // Those of integers or of bfloat16.
Family plane_family();        // Depthwise convolutions from NCHW to NCHW.
Family window_family();       // Depthwise convolutions and pools.
Family row_family();          // Softmax, norms and reductions along memory.
Family scatter_family();
Family pad_family();       // Those with a constant, whose rows can be copied whole.
Family movement_family();  // Takes every task.

// The axes that the rows of a softmax, a norm or a reduction run along. Empty for other operators.
AxisOrder row_axes(const Task& task);

// Of the names of a link's knobs in its chain.
std::string prefix_of_link(size_t link);
// The default of `task`, which stands for the link, with the values that the chain's schedule gives it.
Schedule schedule_of_link(size_t link, const Task& task, const Machine& machine, const Schedule& schedule);

// Leaves repeated values out.
Knob knob_of(std::string name, const std::vector<int64_t>& values);
// The knob's value that is nearest to `wanted`.
int64_t nearest_value(const Space& space, const std::string& knob, int64_t wanted);
// A knob that `wanted` lacks takes its first value.
Schedule nearest_schedule(const Space& space, const Schedule& wanted);
int64_t number_of(const Schedule& schedule, const std::string& knob);
const std::string& word_of(const Schedule& schedule, const std::string& knob);
bool has_value(const Schedule& schedule, const std::string& knob, const KnobValue& value);

// Rising sizes below `extent`, and then 0 for all of it.
Knob block_knob(std::string name, std::vector<int64_t> sizes, const Expr& extent);
// The largest block that is at most `limit`.
int64_t block_within(const Space& space, const std::string& knob, int64_t limit, const Expr& extent);

// A kernel's variants for different sizes share one packed copy of a constant.
bool shares_packing(const Task& task, int64_t operand);

// So many lanes, and half as many, and so on for `count` widths.
Knob width_knob(int64_t lanes, int count);

// How many of the task's widest elements fill a vector.
int full_lanes(const Task& task, const Target& target);

}  // namespace hone
