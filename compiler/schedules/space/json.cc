// Schedules, spaces and traits as text.
#include <charconv>
#include <nlohmann/json.hpp>

#include "compiler/schedules/space/features.h"
#include "compiler/schedules/space/space.h"
#include "support/error.h"

namespace hone {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const KnobValue& value) {
  if (const auto* tile = std::get_if<TileShape>(&value))
    return std::to_string(tile->rows) + "x" + std::to_string(tile->columns);
  const auto* number = std::get_if<int64_t>(&value);
  return number != nullptr ? Json(*number) : Json(std::get<std::string>(value));
}

Json json_of(const std::vector<KnobValue>& values) {
  Json list = Json::array();
  for (const KnobValue& value : values) list.push_back(json_of(value));
  return list;
}

KnobValue value_of(const Json& json) {
  if (!json.is_string()) return json.get<int64_t>();
  const auto& word = json.get_ref<const std::string&>();
  const char* const end = word.data() + word.size();
  TileShape tile{0, 0};
  const char* cross = std::from_chars(word.data(), end, tile.rows).ptr;
  if (cross != end) std::from_chars(cross + 1, end, tile.columns);
  return tile.rows > 0 && tile.columns > 0 && json_of(tile) == json ? KnobValue(tile) : KnobValue(word);
}

std::vector<KnobValue> values_of(const Json& list) {
  std::vector<KnobValue> values;
  for (const Json& value : list) values.push_back(value_of(value));
  return values;
}

// A leaf is [values, default], and a node [parent, [when, rule]...], where null in `when` means that the
// parent knob is absent.
Json json_of(const Rule& rule) {
  if (rule.parent.empty())
    return Json::array({json_of(rule.options.values), json_of(rule.options.likeliest)});
  Json node = Json::array({rule.parent});
  for (const Rule::Branch& branch : rule.branches) {
    Json when = Json::array();
    for (const std::optional<KnobValue>& value : branch.when)
      when.push_back(value ? json_of(*value) : Json());
    node.push_back(Json::array({when, json_of(branch.rule)}));
  }
  return node;
}

Rule rule_of(const Json& json) {
  if (!json.at(0).is_string()) return {{values_of(json.at(0)), value_of(json.at(1))}};
  Rule node{.parent = json[0]};
  for (size_t k = 1; k < json.size(); ++k) {
    Rule::Branch& branch = node.branches.emplace_back(Rule::Branch{{}, rule_of(json[k].at(1))});
    for (const Json& value : json[k].at(0))
      branch.when.push_back(value.is_null() ? std::nullopt : std::optional(value_of(value)));
  }
  return node;
}

}  // namespace

std::string to_json(const Schedule& schedule) {
  Json object = Json::object();
  for (const auto& [name, value] : schedule.values) object[name] = json_of(value);
  return object.dump();
}

Schedule parse_schedule(const std::string& json) {
  const nlohmann::json object = nlohmann::json::parse(json, nullptr, false);
  if (!object.is_object()) throw bad_input("the schedule " + json + " is not a JSON object");
  Schedule schedule;
  for (const auto& [name, value] : object.items()) {
    if (!value.is_number_integer() && !value.is_string())
      throw bad_input("the schedule's knob '" + name + "' is neither an integer nor a string");
    schedule.values[name] = value_of(value);
  }
  return schedule;
}

std::string to_json(const KnobList& knobs) {
  Json object = Json::object();
  for (const auto& [name, values] : knobs) object[name] = json_of(values);
  return object.dump();
}

std::string serialize(const Space& space) {
  Json list = Json::array();
  for (const Decision& decision : space.decisions())
    list.push_back(Json::array({decision.knob, decision.is_specific, json_of(decision.rule)}));
  return list.dump();
}

Space parse_space(const std::string& text) {
  std::vector<Decision> decisions;
  for (const Json& decision : Json::parse(text))
    decisions.push_back({decision.at(0), decision.at(1), rule_of(decision.at(2))});
  return Space(std::move(decisions));
}

std::string to_json(const Traits& traits) { return nlohmann::json(traits).dump(); }

Traits parse_traits(const std::string& json) { return nlohmann::json::parse(json).get<Traits>(); }

}  // namespace hone
