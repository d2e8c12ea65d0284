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

bool contains(const Space& space, const Schedule& schedule);

// One compact JSON object with sorted keys, so equal schedules have equal text.
std::string to_json(const Schedule& schedule);

// Anything but an object of integers and strings is bad input.
Schedule parse_schedule(const std::string& json);

// One JSON object with each knob's values, in the space's order.
std::string to_json(const Space& space);
Space parse_space(const std::string& json);

}  // namespace hone
