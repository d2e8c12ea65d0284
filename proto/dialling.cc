#include "proto/dialling.h"

#include <spdlog/spdlog.h>

#include <random>

#include "proto/channel.h"
#include "support/sleep.h"

namespace hone {

void keep_dialling(const Dialler& dialler, const std::stop_token& stop) {
  constexpr double kFirstRetrySeconds = 0.1;
  constexpr double kLongestRetrySeconds = 5;
  std::random_device entropy;
  // Jitter, so that a fleet does not reconnect in step.
  std::uniform_real_distribution<double> spread(0.5, 1);
  bool has_worked = false;
  std::string reported;
  Deadline patience = after(dialler.idle_seconds);
  for (double pause = kFirstRetrySeconds;; pause = std::min(2 * pause, kLongestRetrySeconds)) {
    const auto [was_welcome, status] = dialler.work_shift();
    if (stop.stop_requested()) return;
    if (status.ok())
      return spdlog::info("leaving: no job has wanted this {} for {} s", dialler.kind, dialler.idle_seconds);
    if (was_welcome) {
      has_worked = true;
      reported.clear();
      patience = after(dialler.idle_seconds);
      pause = kFirstRetrySeconds;
    }
    const Error error = error_of(status, dialler.server);
    const bool answered = status.error_code() != grpc::StatusCode::UNAVAILABLE;
    if (error.fault() == Fault::bad_input && answered)
      throw error.within("the server refused this " + dialler.kind);
    // A TLS error is fatal only before the first successful connection. Otherwise an impostor at the server's
    // address, though it learns nothing, could make a whole fleet exit.
    if (error.fault() == Fault::bad_input && !has_worked) throw Error(error);
    if (dialler.idle_seconds > 0 && after(0.0) > patience) throw Error(error);
    if (reported != error.what()) {
      reported = error.what();
      const bool server_failed = status.error_code() == grpc::StatusCode::INTERNAL && !was_welcome;
      spdlog::log(server_failed ? spdlog::level::err : spdlog::level::warn, "dialling again: {}",
                  was_welcome ? "the connection is lost" : reported);
    }
    if (dialler.await_readiness) dialler.await_readiness(dialler.idle_seconds > 0 ? patience : kNoDeadline);
    if (!sleep_for(pause * spread(entropy), stop)) return;
  }
}

}  // namespace hone
