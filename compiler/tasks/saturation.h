// Without VNNI, x86 multiplies bytes with an instruction that sums two products in 16 bits, and saturates.
#pragma once

#include "support/tensor.h"

namespace hone {

// Two weights of one sign are safe for any data if they sum to no more than this: 255 * 128 fits an int16.
inline constexpr int kMostOfAPair = 128;

// Whether they are int8, and so few of their pairs are unsafe that those can be summed apart.
bool rarely_saturates(const Tensor& weights);

}  // namespace hone
