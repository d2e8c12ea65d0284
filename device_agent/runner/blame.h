// Tells the agent whose code is running, so that a crash or a hang is put down to the right entry.
#pragma once

#include <cstdint>

#include "device_agent/probe/probe.h"

namespace hone::runner {

// Takes stdout for messages, and reports what the fatal signals hit.
void start_reporting();

int message_descriptor();

// Ends this process as if the fault had been its own.
[[noreturn]] void die_with_probe(const ProbeDeath& death);

// Says so now.
void announce(int32_t entry, double patience_seconds);

// Says so only if a crash or a hang follows, because a message would wake the agent during a timing.
void watch_quietly(int32_t entry, double patience_seconds);
void stop_watching();

}  // namespace hone::runner
