// Inside this folder: between the server's messages and the runner's.
#pragma once

#include "device_agent/device.h"
#include "device_agent/drift.h"
#include "device_agent/local_runner.h"

namespace hone {

// A sandbox cannot be widened, so an order's libraries need a runner of their own that may read their
// `folder`.
LocalRunner make_runner(runner::Confinement confinement, const std::filesystem::path& folder = {});

runner::Request request_for(const v1::Measure& order, const std::filesystem::path& folder);
v1::Measured to_message(const LocalRunner::Answer& answer);

// Rests and measures again, for as long as `drift` asks.
LocalRunner::Answer measure_steadily(const runner::Request& request, DriftWatch& drift,
                                     const Device::Rest& rest,
                                     const std::function<LocalRunner::Answer()>& measure);

}  // namespace hone
