#include "device_agent/runner/compare.h"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/kit/tensors.h"

namespace hone::runner {
namespace {

TEST(Compare, NoiseIsHeldAgainstTheSpreadAndNotTheMean) {
  const Tensor expected = test::tensor_of({4}, {99, 101, 99, 101});
  EXPECT_FALSE(find_excess_noise(test::tensor_of({4}, {99.1, 101, 99, 100.9}), expected, 0.1));
  EXPECT_TRUE(find_excess_noise(test::tensor_of({4}, {99.3, 101, 99, 101}), expected, 0.1));
  EXPECT_TRUE(find_excess_noise(test::tensor_of({4}, {std::nan(""), 101, 99, 101}), expected, 0.1));
}

TEST(Compare, AnInfinityMustMatchAndAddsNoNoise) {
  const Tensor expected = test::tensor_of({3}, {-HUGE_VAL, 1, 2});
  EXPECT_FALSE(find_excess_noise(test::tensor_of({3}, {-HUGE_VAL, 1.01, 2}), expected, 0.05));
  EXPECT_TRUE(find_excess_noise(test::tensor_of({3}, {-HUGE_VAL, 1.1, 2}), expected, 0.05));
  EXPECT_TRUE(find_excess_noise(test::tensor_of({3}, {-1e30, 1, 2}), expected, 0.05));
}

}  // namespace
}  // namespace hone::runner
