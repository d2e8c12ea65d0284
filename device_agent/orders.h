// Inside this folder: converts between the server's messages and the runner's.
#pragma once

#include "device_agent/device.h"
#include "device_agent/drift.h"
#include "device_agent/local_runner.h"

namespace hone {

// A sandbox cannot be widened once it is entered, so a request with libraries needs a runner of its own that
// may read their `folder`.
LocalRunner make_runner(runner::Confinement confinement, const std::filesystem::path& folder = {});

runner::Request request_for(const v1::Measure& order, const std::filesystem::path& folder);
v1::Measured to_message(const LocalRunner::Answer& answer);

// Calls `measure`, and pauses and calls it again for as long as `drift` finds the device slow.
LocalRunner::Answer measure_steadily(const runner::Request& request, DriftWatch& drift,
                                     const Device::Rest& rest,
                                     const std::function<LocalRunner::Answer()>& measure);

}  // namespace hone
