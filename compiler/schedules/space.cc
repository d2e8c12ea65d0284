#include "compiler/schedules/space.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace hone {

bool contains(const Space& space, const Schedule& schedule) {
  return schedule.size() == space.size() && std::ranges::all_of(space, [&](const Knob& knob) {
           const auto chosen = schedule.find(knob.name);
           return chosen != schedule.end() &&
                  std::ranges::find(knob.values, chosen->second) != knob.values.end();
         });
}

std::string to_json(const Schedule& schedule) {
  nlohmann::json object = nlohmann::json::object();
  for (const auto& knob : schedule) {
    std::visit([&](const auto& value) { object[knob.first] = value; }, knob.second);
  }
  return object.dump();
}

Schedule parse_schedule(const std::string& json) {
  const nlohmann::json object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) throw bad_input("the schedule " + json + " is not a JSON object");
  Schedule schedule;
  for (const auto& [name, value] : object.items()) {
    if (value.is_number_integer()) {
      schedule[name] = value.get<int64_t>();
    } else if (value.is_string()) {
      schedule[name] = value.get<std::string>();
    } else {
      throw bad_input("the schedule's knob '" + name + "' is neither an integer nor a string");
    }
  }
  return schedule;
}

std::string to_json(const Space& space) {
  auto json = nlohmann::ordered_json::object();
  for (const Knob& knob : space) {
    for (const KnobValue& value : knob.values)
      std::visit([&](const auto& it) { json[knob.name].push_back(it); }, value);
  }
  return json.dump();
}

Space parse_space(const std::string& json) {
  Space space;
  const auto parsed = nlohmann::ordered_json::parse(json);
  for (const auto& entry : parsed.items()) {
    Knob& knob = space.emplace_back(Knob{entry.key(), {}});
    for (const auto& value : entry.value()) {
      knob.values.push_back(value.is_string() ? KnobValue(value.get<std::string>())
                                              : KnobValue(value.get<int64_t>()));
    }
  }
  return space;
}

}  // namespace hone
