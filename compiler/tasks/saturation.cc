#include "compiler/tasks/saturation.h"

#include <array>

namespace hone {

// Which weights are neighbours depends on the schedule, so this uses the chance that a random pair is unsafe.
bool rarely_saturates(const Tensor& weights) {
  // A step of 16 columns has 32 pairs, so about one step in five is then taken twice.
  constexpr double kMostShare = 1.0 / 150;
  if (weights.dtype() != DType::int8) return false;
  std::array<std::array<double, kMostOfAPair + 1>, 2> counts{};  // By sign, and by magnitude.
  for (const int8_t weight : weights.elements<int8_t>()) ++counts.at(weight < 0 ? 1 : 0).at(std::abs(weight));
  double unsafe = 0;
  for (const auto& of_sign : counts) {
    double large_enough = 0;
    for (int size = 1; size <= kMostOfAPair; ++size) {
      large_enough += of_sign.at(kMostOfAPair + 1 - size);
      unsafe += of_sign.at(size) * large_enough;
    }
  }
  const auto all = static_cast<double>(weights.size());
  return unsafe <= kMostShare * all * all;
}

}  // namespace hone
