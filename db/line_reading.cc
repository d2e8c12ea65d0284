#include "db/line_reading.h"

#include <algorithm>
#include <cmath>
#include <regex>

#include "support/error.h"
#include "support/files.h"
#include "support/target.h"
#include "support/text.h"

namespace hone::db {
namespace {

constexpr int kDeepest = 6;
constexpr size_t kLongestLine = size_t{64} << 20;

bool is_positive(const Json& value) {
  return value.is_number() && std::isnormal(value.get<double>()) && value > 0;
}
bool is_knob_value(const Json& value) { return value.is_number_integer() || value.is_string(); }
bool is_knob(const Json& values) {
  return values.is_array() && !values.empty() && std::ranges::all_of(values, is_knob_value);
}

// Null if the value has the given form. Otherwise a description of that form, for the error message.
const char* shortfall(const Json& value, Form form) {
  static const std::regex kTime(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z)");
  const auto need = [](bool holds, const char* what) { return holds ? nullptr : what; };
  const auto is_object_of = [&](const auto& test) {
    return value.is_object() && std::ranges::all_of(value, test);
  };
  const std::string words = value.is_string() ? value.get<std::string>() : "";
  switch (form) {
    case Form::text: return need(value.is_string(), "text");
    case Form::word: return need(is_plain_word(words), kPlainWord);
    case Form::target: return need(!words.empty() && parse_target(words).name == words, "a target");
    case Form::time: return need(std::regex_match(words, kTime), "a time such as 2026-01-31T12:00:00.000Z");
    case Form::integer:
      return need(value.is_number_integer() && value.get<int64_t>() >= 0, "a whole number, not below zero");
    case Form::cost: return need(is_positive(value), "a number above zero");
    case Form::amount: return need(is_positive(value) || value == 0, "a number, not below zero");
    case Form::schedule: return need(is_object_of(is_knob_value), "an object of whole numbers and text");
    case Form::space: return need(is_object_of(is_knob), "an object of lists of values");
    case Form::traits: return need(is_object_of(is_positive), "an object of numbers above zero");
    case Form::object: return need(value.is_object(), "an object");
    case Form::names:
      return need(value.is_array() && std::ranges::all_of(value, std::mem_fn(&Json::is_string)),
                  "a list of text");
  }
  return nullptr;
}

}  // namespace

bool read_line(std::istream& lines, std::string& line) {
  line.clear();
  for (std::istreambuf_iterator<char> next(lines), end; next != end;) {
    const char letter = *next++;
    if (letter == '\n') return true;
    if (line.size() == kLongestLine) throw bad_input("it is longer than " + format_bytes(kLongestLine));
    line += letter;
  }
  return !line.empty();
}

Json parse_line(const std::string& line) {
  if (line.starts_with("\xff\xfe") || line.starts_with("\xfe\xff"))
    throw bad_input("the file is UTF-16; save it as UTF-8");
  if (line.starts_with("SQLite format")) throw bad_input("this is a database, which `hone db merge` takes");
  const auto shallow = [](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
    if (depth > kDeepest) throw bad_input("it nests too deeply");
    return true;
  };
  Json record = Json::parse(line, shallow, false);
  if (!record.is_object()) throw bad_input("it is not a JSON object");
  return record;
}

Cell cell_of(const Json& record, const Field& field) {
  const auto value = record.find(field.name);
  if (value == record.end() || value->is_null()) {
    if (field.if_absent != nullptr) return field.if_absent;
    if (field.may_be_null) return {};
    throw bad_input("it has no \"" + field.name + "\"");
  }
  if (const char* wanted = shortfall(*value, field.form))
    throw bad_input("its \"" + field.name + "\" must be " + wanted);
  if (field.form == Form::integer) return value->get<int64_t>();
  if (field.form == Form::cost || field.form == Form::amount) return value->get<double>();
  return value->is_string() ? value->get<std::string>() : value->dump();
}

void check_choice(const Json& record, const std::string& field, const std::vector<std::string>& choices) {
  if (std::ranges::count(choices, record.at(field).get<std::string>()) == 0)
    throw bad_input("its \"" + field + "\" must be one of " + list_in_words(choices));
}

}  // namespace hone::db
