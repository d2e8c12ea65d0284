#include "device_agent/phone_health.h"

#include <optional>
#include <regex>

namespace hone {
namespace {

constexpr int kLeastPercent = 20;
constexpr int kMostTenths = 400;  // The battery's temperature, in tenths of a degree Celsius.
constexpr int kSparePercent = 5;
constexpr int kSpareTenths = 20;

std::optional<int> number_after(const std::string& report, const std::string& label) {
  std::smatch found;
  if (!std::regex_search(report, found, std::regex("(^|\n) *" + label + R"(: (-?\d{1,9}))"))) return {};
  return std::stoi(found[2]);
}

}  // namespace

std::string reason_to_rest(const std::string& report, bool is_resting) {
  if (const int status = number_after(report, "Thermal Status").value_or(0); status > 0)
    return "the phone is hot, and throttles at level " + std::to_string(status);
  if (report.find("present: ") == std::string::npos) return "the phone does not report its battery yet";
  if (report.find("present: false") != std::string::npos) return "";
  if (const auto tenths = number_after(report, "temperature");
      tenths > kMostTenths - (is_resting ? kSpareTenths : 0))
    return "the phone is hot: its battery is at " + std::to_string(*tenths / 10) + " C";
  const int percent = number_after(report, "level").value_or(100);
  if (percent < kLeastPercent + (is_resting ? kSparePercent : 0))
    return "the phone's battery is at " + std::to_string(percent) + "%, and must charge";
  return "";
}

}  // namespace hone
