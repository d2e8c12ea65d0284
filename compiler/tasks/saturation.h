// Without VNNI, x86 multiplies bytes with an instruction that sums two products in 16 bits, and saturates.
#pragma once

#include "support/tensor.h"

namespace hone {

// Two weights of one sign are safe for any data if they sum to no more than this: 255 * 128 fits an int16.
inline constexpr int kMostOfAPair = 128;

// Whether the weights are int8, and so few of their pairs could saturate that a kernel can afford extra steps
// for those.
bool rarely_saturates(const Tensor& weights);

}  // namespace hone
