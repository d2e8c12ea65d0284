// One core's peak arithmetic throughput, which a task's cost is compared with.
#pragma once

namespace hone::runner {

// Runs register-only multiply-adds for some tens of microseconds, and returns their rate in flop/s.
// scripts/bench/peak.py calls it too.
extern "C" double hone_sample_peak();

}  // namespace hone::runner
