// Inside the server: the thread that looks for agents or builders that have gone silent.
#pragma once

#include <algorithm>
#include <functional>
#include <thread>

#include "rpc_server/limits.h"
#include "support/sleep.h"

namespace hone {

// After the server itself has stood still, heartbeats wait unread and everyone looks silent. So it then lets
// a whole silence pass before it looks again.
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
