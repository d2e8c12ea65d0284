// A phone that is attached to the agent's machine.
#include <spdlog/spdlog.h>

#include <algorithm>

#include "device_agent/devices.h"
#include "device_agent/orders.h"
#include "device_agent/phone_health.h"
#include "device_agent/phone_setup.h"
#include "support/machine_lock.h"
#include "support/sleep.h"

namespace hone {
namespace {

constexpr double kPollSeconds = 1;
constexpr double kHealthSeconds = 3;  // Between checks of the battery and the temperature.
// After waiting this long for an absent or a resting phone, leave the request to another device.
constexpr double kMostAbsentSeconds = 20;
constexpr double kMostRestSeconds = 120;
// A request that loses the probe this many times may be the cause, so it is not tried again.
constexpr int kMostLosses = 4;

// A refusal, a crash or a timeout may only mean that the phone was disconnected.
bool may_hide_a_loss(const LocalRunner::Answer& answer) {
  const auto* results = std::get_if<runner::Results>(&answer);
  return results == nullptr || std::ranges::any_of(results->verdicts, [](const Verdict& verdict) {
           return verdict.status == TrialStatus::crashed || verdict.status == TrialStatus::timeout;
         });
}

class Phone : public Device {
 public:
  Phone(const std::string& serial, const DeviceOptions& options)
      : adb_(serial),
        setup_(set_up_phone(adb_, options)),
        runner_(sibling_program("hone-runner"), {.probe = setup_.probe}) {}

  void describe(v1::Hello& hello) const override { *hello.mutable_device() = setup_.description; }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    const runner::Request request = request_for(order, folder);
    const auto attempt = [&] { return insist(request, rest); };
    return to_message(order.libraries().empty() ? measure_steadily(request, drift_, rest, attempt)
                                                : attempt());
  }

  void await_return(const std::stop_token& stop, Deadline deadline) override {
    std::string told;
    for (std::string reason;
         !(reason = obstacle()).empty() && after(0.0) < deadline && sleep_for(kPollSeconds, stop);
         told = reason) {
      if (reason != told) spdlog::warn("waiting: {}", reason);
    }
  }

 private:
  // Why the phone cannot be timed on at the moment. Empty if it can.
  std::string obstacle() {
    if (may_be_absent_) {
      if (std::string absence = adb_.absence(); !absence.empty()) return absence;
      try {
        install_probe(adb_);
      } catch (const Error& error) {
        return error.what();
      }
      may_be_absent_ = false;
      next_look_ = {};
    }
    if (after(0.0) < next_look_) return "";
    const std::string reason = reason_to_rest(adb_.shell(kReportHealth), is_resting_);
    is_resting_ = !reason.empty();
    next_look_ = after(is_resting_ ? 0 : kHealthSeconds);
    if (!is_resting_) return "";
    // A disconnected phone gives an empty health report, as does one that is booting. Ask adb which it is.
    const std::string absence = adb_.absence();
    may_be_absent_ = !absence.empty();
    return may_be_absent_ ? absence : reason;
  }

  void wait_until_fit(const Rest& rest) {
    const Deadline start = after(0.0);
    for (std::string reason; !(reason = obstacle()).empty();) {
      const std::chrono::duration<double> waited = after(0.0) - start;
      if (waited.count() > (may_be_absent_ ? kMostAbsentSeconds : kMostRestSeconds)) throw DeviceGone();
      rest(may_be_absent_ ? kPollSeconds : kHealthSeconds, reason);
    }
  }

  LocalRunner::Answer insist(const runner::Request& request, const Rest& rest) {
    for (int losses = 0;;) {
      wait_until_fit(rest);
      try {
        // One lock covers the phone's CPU and DSP, because they share memory and heat each other.
        const MachineLock alone("phone-" + setup_.identity, rest);
        if (!obstacle().empty()) continue;
        const LocalRunner::Answer answer = runner_.measure(request);
        if (!may_hide_a_loss(answer) || adb_.absence().empty()) return answer;
      } catch (const ProbeLost& lost) {
        if (losses + 1 >= kMostLosses && adb_.absence().empty()) throw;
        spdlog::warn("the phone {} was cut off: {}", adb_.serial(), lost.what());
      }
      may_be_absent_ = true;
      // A DSP takes seconds to restart.
      if (losses++ > 0) rest(losses * kPollSeconds, "the phone was cut off");
    }
  }

  Adb adb_;
  PhoneSetup setup_;
  LocalRunner runner_;
  DriftWatch drift_;
  bool may_be_absent_ = false;
  bool is_resting_ = false;
  Deadline next_look_;
};

}  // namespace

std::unique_ptr<Device> make_phone(const std::string& serial, const DeviceOptions& options) {
  return std::make_unique<Phone>(serial, options);
}

}  // namespace hone
