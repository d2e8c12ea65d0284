// Making and comparing tensors.
#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "support/tensor.h"

namespace hone::test {

Tensor tensor_of(std::vector<int64_t> shape, const std::vector<double>& values, DType dtype = DType::float32);
// Floats in -1..1, bytes over their whole range, 16-bit integers up to 255, and wider ones in 0..3.
Tensor random_tensor(DType dtype, std::vector<int64_t> shape, int64_t seed);
std::vector<double> values_of(const Tensor& tensor);

// Floats to `tolerance` of the largest expected value, with NaN and infinities in the same places.
testing::AssertionResult are_close(const std::vector<Tensor>& found, const std::vector<Tensor>& expected,
                                   double tolerance = 1e-5);

}  // namespace hone::test
