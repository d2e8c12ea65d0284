// Tells the agent which entry's code is running, so that a crash or a hang is attributed to the right entry.
#pragma once

#include <cstdint>

#include "device_agent/probe/probe.h"

namespace hone::runner {

// Reserves stdout for protocol messages, and installs signal handlers that report which buffer a crash hit.
void start_reporting();

int message_descriptor();

// Ends this process as if the probe's fault had happened here.
[[noreturn]] void die_with_probe(const ProbeDeath& death);

// Tells the agent at once that `entry` is about to run, and how long to wait for it.
void announce(int32_t entry, double patience_seconds);

// Like `announce`, but sends the message only after a crash or a hang, because waking the agent would disturb
// a timing.
void watch_quietly(int32_t entry, double patience_seconds);
void stop_watching();

}  // namespace hone::runner
