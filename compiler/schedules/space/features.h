// Tasks and their schedules as named numbers, for the cost model.
#pragma once

#include "compiler/schedules/space/schedule.h"

namespace hone {

// Numbers that describe a task, so that the search can compare it with others: "rows", "depth", "columns"...
using Traits = std::map<std::string, double>;

std::string to_json(const Traits& traits);
Traits parse_traits(const std::string& json);

// Sorted by name, with no name twice.
using Features = std::vector<std::pair<std::string, double>>;

Features features_of(const std::string& kind, const Traits& traits, const Schedule& schedule);

}  // namespace hone
