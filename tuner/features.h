// Inside this folder: a schedule of a task as named numbers, for the cost model.
#pragma once

#include "compiler/schedules/space/space.h"

namespace hone::tuner {

using Features = std::vector<std::pair<std::string, double>>;

Features features_of(const std::string& kind, const Traits& traits, const Schedule& schedule);

}  // namespace hone::tuner
