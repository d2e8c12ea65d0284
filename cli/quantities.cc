#include "cli/quantities.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <regex>

#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

constexpr double kYear = 365 * 24 * 3600;

// Returns 0 if the text is not a duration.
double seconds_in(const std::string& text) {
  const std::map<std::string, double> units{{"ms", 1e-3}, {"s", 1},    {"m", 60},
                                            {"min", 60},  {"h", 3600}, {"d", 86400}};
  double seconds = 0;
  for (size_t at = 0; at < text.size();) {
    double count = 0;
    const auto [end, error] =
        std::from_chars(text.data() + at, text.data() + text.size(), count, std::chars_format::fixed);
    const size_t start = end - text.data();
    const size_t stop = std::min(text.find_first_of("0123456789.", start), text.size());
    const std::string unit = at == 0 && start == text.size() ? "s" : text.substr(start, stop - start);
    if (error != std::errc() || count < 0 || !units.contains(unit)) return 0;
    seconds += count * units.at(unit);
    at = stop;
  }
  return seconds;
}

// `text` starts as YYYY-MM-DD.
bool is_a_day(const std::string& text) {
  return (std::chrono::year(std::stoi(text)) / std::stoi(text.substr(5)) / std::stoi(text.substr(8))).ok();
}

}  // namespace

double parse_duration(const std::string& text, const std::string& flag) {
  if (const double seconds = seconds_in(text); seconds > 0 && seconds < kYear) return seconds;
  throw bad_input(flag + " takes a time above zero and under a year, such as 90s, 5m or 1h30m, not '" + text +
                  "'");
}

double parse_age(const std::string& text, const std::string& flag) {
  const bool has_unit = text.find_first_not_of("0123456789.") != std::string::npos;
  if (const double seconds = seconds_in(text); has_unit && seconds > 0 && seconds < 50 * kYear)
    return seconds;
  throw bad_input(flag + " takes an age of under 50 years with its unit, such as 12h or 400d, not '" + text +
                  "'");
}

std::string parse_moment(const std::string& text, const std::string& flag, bool at_end) {
  static const std::regex kDate(
      R"(\d{4}-(0[1-9]|1[0-2])-([0-2]\d|3[01])([T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{3})?)?Z?)?)");
  if (std::regex_match(text, kDate) && is_a_day(text)) {
    const std::string start = replace_all(replace_all(text, " ", "T"), "Z", "");
    return start +
           std::string(at_end ? "YYYY-MM-DDT23:59:59.999Z" : "YYYY-MM-DDT00:00:00.000Z").substr(start.size());
  }
  if (!std::regex_match(text, std::regex(R"(([\d.]+[a-z]+)+)")))
    throw bad_input(flag +
                    " takes a date such as 2026-01-31 or 2026-01-31T12:00, or an age such as 7d, not '" +
                    text + "'");
  const auto moment = static_cast<std::time_t>(std::time(nullptr) - std::llround(parse_age(text, flag)));
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.000Z", fmt::gmtime(moment));
}

int64_t parse_size(const std::string& text, const std::string& flag) {
  double count = 0;
  const char* end =
      std::from_chars(text.data(), text.data() + text.size(), count, std::chars_format::fixed).ptr;
  std::string unit = end;
  std::ranges::transform(unit, unit.begin(), [](unsigned char letter) { return std::toupper(letter); });
  double scale = 1;
  for (const std::string letter : {"", "K", "M", "G", "T"}) {
    const bool matches = unit == letter || unit == letter + "B" || (!letter.empty() && unit == letter + "IB");
    if (matches && count * scale >= 1 && count * scale < 1e18) return std::llround(count * scale);
    scale *= 1024;
  }
  throw bad_input(flag + " takes a size above zero, such as 500M or 16G, not '" + text + "'");
}

}  // namespace hone::cli
