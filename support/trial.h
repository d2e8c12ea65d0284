// A trial's result, in the types that the runner, the tuner and the log share. Header-only.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hone {

enum class TrialStatus : uint8_t { ok, wrong_result, build_failed, crashed, timeout };

inline constexpr std::array<std::string_view, 5> kTrialStatusNames = {"ok", "wrong_result", "build_failed",
                                                                      "crashed", "timeout"};

inline std::string_view name_of(TrialStatus status) {
  return kTrialStatusNames.at(static_cast<size_t>(status));
}

inline std::optional<TrialStatus> trial_status_named(std::string_view name) {
  for (size_t i = 0; i < kTrialStatusNames.size(); ++i) {
    if (kTrialStatusNames[i] == name) return static_cast<TrialStatus>(i);
  }
  return std::nullopt;
}

// How long to time for. A quick trial separates promising candidates from hopeless ones. A run-off takes
// longer, and ranks candidates that are close.
enum class Effort : uint8_t { quick, run_off };

struct Verdict {
  TrialStatus status = TrialStatus::ok;
  std::string detail;  // Why it failed.
  double cost = 0;     // Of one run, if the status is ok. Only costs from one request compare precisely.
  double peak = 0;     // The device's peak flop per unit of cost, during that timing. 0 if unknown.
  std::vector<double> step_costs;  // Of each step of a library, if they were asked for.
};

}  // namespace hone
