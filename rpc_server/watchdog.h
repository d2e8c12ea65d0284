// Inside the server: the thread that looks for agents or builders that have gone silent.
#pragma once

#include <algorithm>
#include <functional>
#include <thread>

#include "rpc_server/limits.h"
#include "support/sleep.h"

namespace hone {

// Calls `look` periodically. If the server itself has stalled, heartbeats are waiting unread and every peer
// looks silent, so the next call is then put off for `silence_seconds`.
inline std::jthread start_watchdog(const Limits& limits, std::function<void()> look) {
  return std::jthread(
      [silence = limits.silence_seconds, look = std::move(look)](const std::stop_token& stop) {
        const double interval = std::min(silence / 10, 0.5);
        for (double before = steady_seconds(), blind_until = 0; sleep_for(interval, stop);
             before = steady_seconds()) {
          const double now = steady_seconds();
          if (now - before > interval + silence / 4) blind_until = now + silence;
          if (now >= blind_until) look();
        }
      });
}

}  // namespace hone
