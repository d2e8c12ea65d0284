#include "proto/conversions.h"

#include <algorithm>
#include <cmath>

#include "support/error.h"

namespace hone {

v1::Verdict to_message(const Verdict& verdict) {
  v1::Verdict message;
  message.set_status(std::string(name_of(verdict.status)));
  message.set_detail(verdict.detail);
  message.set_cost(verdict.cost);
  message.set_peak(verdict.peak);
  message.mutable_step_costs()->Add(verdict.step_costs.begin(), verdict.step_costs.end());
  return message;
}

Verdict from_message(const v1::Verdict& message) {
  constexpr size_t kLongestDetail = 2000;
  constexpr double kLeastCost = 0.01;
  constexpr double kMostCost = 1e14;
  const std::optional<TrialStatus> status = trial_status_named(message.status());
  if (!status) throw failure("a result has an unknown status");
  if (status == TrialStatus::ok && !(message.cost() > kLeastCost && message.cost() < kMostCost)) {
    throw failure("a result has the impossible cost " + std::to_string(message.cost()));
  }
  if (!std::ranges::all_of(message.step_costs(), [](double cost) { return cost >= 0 && cost < kMostCost; }))
    throw failure("a result has an impossible cost for a step");
  return {*status,
          message.detail().substr(0, kLongestDetail),
          message.cost(),
          std::isnormal(message.peak()) ? std::abs(message.peak()) : 0,
          {message.step_costs().begin(), message.step_costs().end()}};
}

}  // namespace hone
