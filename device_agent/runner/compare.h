// Compares a kernel's output with the expected one.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/trial_abi.h"
#include "support/tensor.h"

namespace hone::runner {

DType dtype_of(const HoneOperand& operand);

// Describes the first mismatch, or returns nothing if there is none. Integers must be equal. A float may be
// off by 1e-4 of the largest expected magnitude (bfloat16 by 8e-3, float16 by 2e-3, float64 by 1e-10), and
// NaN and infinities must be where expected. A `rounding` above 0 is added to that relative tolerance, and
// lets an integer be off by one.
std::optional<std::string> find_mismatch(const Tensor& found, const Tensor& expected, double rounding = 0);

// The same for a few sampled elements. The tolerance is relative to the largest magnitude in `found`.
std::optional<std::string> find_mismatch(const Tensor& found, std::span<const HoneSpot> spots,
                                         double rounding = 0);

// For results that rounding makes noisy: the RMS error may be up to `share` of the standard deviation of
// `expected`.
std::optional<std::string> find_excess_noise(const Tensor& found, const Tensor& expected, double share);

}  // namespace hone::runner
