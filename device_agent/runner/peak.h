// The most arithmetic that one core can do: what a task's cost is held against.
#pragma once

namespace hone::runner {

// Runs multiply-adds on registers alone for some tens of microseconds, and gives their flop in each second.
// The benchmark script calls it too.
extern "C" double hone_sample_peak();

}  // namespace hone::runner
