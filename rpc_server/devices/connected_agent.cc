#include "rpc_server/devices/connected_agent.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "rpc_server/devices/self_tests.h"
#include "support/machine_lock.h"

namespace hone {
namespace {

constexpr auto kRetest = std::chrono::seconds(30);
constexpr size_t kLongestReason = 500;

}  // namespace

bool ConnectedAgent::is_locked_out() const { return cooling == kWaitingForLock; }

void ConnectedAgent::suspend(Deadline until, const std::string& reason) {
  has_passed = is_testing = false;
  test_at = std::max(test_at, until);
  if (reason.empty()) return;
  quarantine = reason.substr(0, kLongestReason);
  spdlog::warn("agent {} is quarantined: {}", name, quarantine);
}

void ConnectedAgent::hear(const v1::AgentMessage& message) {
  if (message.has_heartbeat()) {
    cooling = message.heartbeat().cooling().substr(0, kLongestReason);
    started_lease = message.heartbeat().lease();
    answered.notify_all();  // Wakes the job, whose clock stops while its device waits for the machine lock.
  }
  if (!message.has_measured() || lease == 0 || message.measured().lease() != lease) return;
  lease = 0;
  if (!std::exchange(is_testing, false)) {
    answer = message.measured();
    return answered.notify_all();
  }
  const std::string fault = fault_in_self_test(message.measured());
  if (!fault.empty()) return suspend(after(kRetest), "it failed its self-test: " + fault);
  if (!quarantine.empty()) spdlog::info("agent {} has passed its self-test, and is back at work", name);
  has_passed = true;
  quarantine.clear();
}

v1::DeviceStatus ConnectedAgent::status() const {
  v1::DeviceStatus status;
  status.set_name(name);
  *status.mutable_device() = hello.device();
  status.set_state(!quarantine.empty() ? "quarantined"
                   : !has_passed       ? "testing"
                   : !cooling.empty()  ? "cooling"
                   : is_free()         ? "idle"
                                       : "busy");
  status.set_reason(quarantine.empty() ? cooling : quarantine);
  status.set_job(job);
  return status;
}

}  // namespace hone
