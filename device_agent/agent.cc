#include "device_agent/agent.h"

#include <spdlog/spdlog.h>

#include <random>

#include "device_agent/shift.h"
#include "proto/channel.h"
#include "proto/conversions.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/sleep.h"
#include "support/subprocess.h"
#include "support/text.h"
#include "support/version.h"

namespace hone {
namespace {

constexpr double kFirstRetrySeconds = 0.1;
constexpr double kLongestRetrySeconds = 5;

v1::Hello introduce(const AgentOptions& options, const Device& device) {
  v1::Hello hello;
  hello.set_protocol(kAgentProtocol);
  hello.set_hone_version(version());
  hello.set_name(options.name.empty() ? host_name() : options.name);
  hello.set_instance(to_hex(random_bytes(8)));
  hello.set_idle_seconds(options.idle_seconds);
  device.describe(hello);
  if (!is_plain_word(hello.name()) || !is_plain_word(hello.device().key()))
    throw bad_input(std::string("--name and --key each take ") + kPlainWord);
  return hello;
}

}  // namespace

void run_agent(const AgentOptions& options, Device& device, const std::stop_token& stop) {
  const v1::Hello hello = introduce(options, device);
  std::random_device entropy;
  std::uniform_real_distribution<double> spread(0.5, 1);  // So that a fleet does not dial in step.
  bool has_worked = false;
  std::string reported;
  Deadline patience = after(options.idle_seconds);
  for (double pause = kFirstRetrySeconds;; pause = std::min(2 * pause, kLongestRetrySeconds)) {
    const auto [was_welcome, status] = work_shift(options.server, hello, device, stop);
    if (stop.stop_requested()) return;
    if (status.ok())
      return spdlog::info("leaving: no job has wanted this device for {} s", options.idle_seconds);
    if (was_welcome) {
      has_worked = true;
      reported.clear();
      patience = after(options.idle_seconds);
      pause = kFirstRetrySeconds;
    }
    const Error error = error_of(status, options.server);
    const bool answered = status.error_code() != grpc::StatusCode::UNAVAILABLE;
    if (error.fault() == Fault::bad_input && answered) throw error.within("the server refused this agent");
    // An impostor at the server's address gets nothing, and must not send a fleet home either.
    if (error.fault() == Fault::bad_input && !has_worked) throw Error(error);
    if (options.idle_seconds > 0 && after(0.0) > patience) throw Error(error);
    if (reported != error.what()) {
      reported = error.what();
      const bool server_failed = status.error_code() == grpc::StatusCode::INTERNAL && !was_welcome;
      spdlog::log(server_failed ? spdlog::level::err : spdlog::level::warn, "dialling again: {}",
                  was_welcome ? "the connection is lost" : reported);
    }
    device.await_return(stop, options.idle_seconds > 0 ? patience : kNoDeadline);
    if (!sleep_for(pause * spread(entropy), stop)) return;
  }
}

}  // namespace hone
