#include "device_agent/runner/compare.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <sstream>

namespace hone::runner {
namespace {

// Reads a tensor's elements as doubles, with a fast path for float32: every trial goes through these loops.
class Elements {
 public:
  explicit Elements(const Tensor& tensor)
      : tensor_(tensor),
        floats_(tensor.dtype() == DType::float32 ? tensor.elements<float>().data() : nullptr) {}
  double operator[](int64_t index) const {
    return floats_ != nullptr ? floats_[index] : tensor_.real_at(index);
  }

 private:
  const Tensor& tensor_;
  const float* floats_;
};

double tolerance_for(const Tensor& expected, double rounding) {
  if (!is_float(expected.dtype())) return rounding > 0 ? 1 : 0;
  const Elements values(expected);
  double largest = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(values[i])) largest = std::max(largest, std::abs(values[i]));
  }
  const int64_t bytes = size_of(expected.dtype());
  if (expected.dtype() == DType::bfloat16) return largest * (rounding + 8e-3);
  return largest * (rounding + (bytes == 2 ? 2e-3 : bytes == 4 ? 1e-4 : 1e-10));
}

bool agrees(double found, double expected, double tolerance) {
  return std::abs(found - expected) <= tolerance || found == expected ||
         (std::isnan(found) && std::isnan(expected));
}

std::string describe(int64_t position, double found, double expected) {
  std::ostringstream text;
  text.precision(8);
  text << "element " << position << " is " << found << ", and should be " << expected;
  return text.str();
}

}  // namespace

DType dtype_of(const HoneOperand& operand) {
  if (operand.element == HONE_BFLOAT) return DType::bfloat16;
  const std::array<const char*, 3> kinds{"uint", "int", "float"};
  return dtype_named(kinds.at(operand.element) + std::to_string(8 * operand.element_bytes))
      .value_or(DType::uint8);
}

std::optional<std::string> find_mismatch(const Tensor& found, const Tensor& expected, double rounding) {
  if (std::ranges::equal(found.bytes(), expected.bytes())) return {};
  const bool is_exact = !is_float(expected.dtype()) && rounding == 0;
  const double tolerance = tolerance_for(expected, rounding);
  const Elements got(found);
  const Elements wanted(expected);
  for (int64_t i = 0; i < expected.size(); ++i) {
    const bool right =
        is_exact ? found.integer_at(i) == expected.integer_at(i) : agrees(got[i], wanted[i], tolerance);
    if (!right) return describe(i, got[i], wanted[i]);
  }
  return {};
}

std::optional<std::string> find_excess_noise(const Tensor& found, const Tensor& expected, double share) {
  if (std::isinf(share) || !find_mismatch(found, expected)) return {};
  // An infinity or a NaN, such as a masked logit, must be matched exactly, and has no part in the spread.
  double count = 0;
  double sum = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(expected.real_at(i))) {
      ++count;
      sum += expected.real_at(i);
    } else if (!agrees(found.real_at(i), expected.real_at(i), 0)) {
      return describe(i, found.real_at(i), expected.real_at(i));
    }
  }
  double spread = 0;
  double noise = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    if (!std::isfinite(expected.real_at(i))) continue;
    spread += std::pow(expected.real_at(i) - (count > 1 ? sum / count : 0), 2);
    noise += std::pow(found.real_at(i) - expected.real_at(i), 2);
  }
  if (noise <= share * share * spread) return {};
  return "it differs by " + std::to_string(std::sqrt(noise / spread)) + " of its spread";
}

std::optional<std::string> find_mismatch(const Tensor& found, std::span<const HoneSpot> spots,
                                         double rounding) {
  const double tolerance = tolerance_for(found, rounding);
  for (const HoneSpot& spot : spots) {
    if (spot.position < 0 || spot.position >= found.size()) return "a position lies outside the output";
    const double value = found.real_at(spot.position);
    if (!agrees(value, spot.value, tolerance)) return describe(spot.position, value, spot.value);
  }
  return {};
}

}  // namespace hone::runner
