// A schedule is a set of named knobs, and a space says which values each may take.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

namespace hone {

using KnobValue = std::variant<int64_t, std::string>;
using Schedule = std::map<std::string, KnobValue>;

struct Knob {
  std::string name;
  std::vector<KnobValue> values;  // Neighbours in the list are alike.
};

// Every combination is valid, though some give the same code. The knobs that matter most come first.
using Space = std::vector<Knob>;

// Numbers that describe a task, so that the search can compare it with others: "rows", "depth", "columns"...
using Traits = std::map<std::string, double>;

std::string to_json(const Traits& traits);
Traits parse_traits(const std::string& json);

bool contains(const Space& space, const Schedule& schedule);

// The schedule of the space that is most like `wanted`, which may be from another space. A knob that it
// lacks, or has no like value for, keeps its value in `base`.
Schedule adapt(const Space& space, const Schedule& wanted, Schedule base);

// The numbers in a value: one, two for a tile such as "6x64", and none for a word. A block of 0, which is a
// whole axis, counts as very large.
std::vector<double> numbers_in(const std::string& knob, const KnobValue& value);

// One compact JSON object with sorted keys, so equal schedules have equal text.
std::string to_json(const Schedule& schedule);

// Anything but an object of integers and strings is bad input.
Schedule parse_schedule(const std::string& json);

// One JSON object with each knob's values, in the space's order.
std::string to_json(const Space& space);
Space parse_space(const std::string& json);

}  // namespace hone
