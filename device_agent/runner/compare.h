// Whether an output is right.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/trial_abi.h"
#include "support/tensor.h"

namespace hone::runner {

DType dtype_of(const HoneOperand& operand);

// How `found` is wrong, or nothing if it is right. Integers must be equal. A float may be off by 1e-4 of the
// largest expected value (bfloat16 by 8e-3, float16 by 2e-3, float64 by 1e-10), and NaN and infinities must
// be where expected. A `rounding` above 0 adds to that share, and lets an integer be one step off.
std::optional<std::string> find_mismatch(const Tensor& found, const Tensor& expected, double rounding = 0);

// The same for a few positions.
std::optional<std::string> find_mismatch(const Tensor& found, std::span<const HoneSpot> spots,
                                         double rounding = 0);

// For results that rounding makes noisy: the difference may be this share of the spread, in root mean square.
std::optional<std::string> find_excess_noise(const Tensor& found, const Tensor& expected, double share);

}  // namespace hone::runner
