#include "compiler/schedules/space/space.h"

#include <algorithm>
#include <charconv>
#include <cmath>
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

std::vector<double> numbers_in(const std::string& knob, const KnobValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    const bool whole = *number == 0 && (knob.ends_with("_block") || knob == "band");
    return {whole ? 4096 : static_cast<double>(*number)};
  }
  const auto& word = std::get<std::string>(value);
  const char* const end = word.data() + word.size();
  int64_t rows = 0;
  int64_t columns = 0;
  const char* cross = std::from_chars(word.data(), end, rows).ptr;
  if (cross == word.data() || cross == end || std::from_chars(cross + 1, end, columns).ptr != end) return {};
  return {static_cast<double>(rows), static_cast<double>(columns)};
}

Schedule adapt(const Space& space, const Schedule& wanted, Schedule base) {
  for (const Knob& knob : space) {
    if (!wanted.contains(knob.name)) continue;
    const std::vector<double> aim = numbers_in(knob.name, wanted.at(knob.name));
    double least = std::numeric_limits<double>::infinity();
    for (const KnobValue& value : knob.values) {
      const std::vector<double> own = numbers_in(knob.name, value);
      if (own.size() != aim.size() || (own.empty() && value != wanted.at(knob.name))) continue;
      double distance = 0;
      for (size_t k = 0; k < own.size(); ++k) distance += std::abs(std::log((own[k] + 1) / (aim[k] + 1)));
      if (distance >= least) continue;
      least = distance;
      base[knob.name] = value;
    }
  }
  return base;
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

std::string to_json(const Traits& traits) { return nlohmann::json(traits).dump(); }

Traits parse_traits(const std::string& json) { return nlohmann::json::parse(json).get<Traits>(); }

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
