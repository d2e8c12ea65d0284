#include "support/tensor.h"

#include <cmath>
#include <cstdlib>
#include <limits>
#include <string>
#include <type_traits>
#include <utility>

#include "support/error.h"
#include "support/small_float.h"

namespace hone {
namespace {

constexpr size_t kAlignment = 64;

// Small enough that the size in bytes cannot overflow, even for the widest type.
constexpr int64_t kMaxElements = int64_t{1} << 56;

int64_t count_elements(const std::vector<int64_t>& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0) throw bad_input("a tensor has the negative extent " + std::to_string(extent));
    if (__builtin_mul_overflow(count, extent, &count) || count > kMaxElements) {
      throw bad_input("a tensor has too many elements to address");
    }
  }
  return count;
}

// Calls `action` with a zero of the C++ type that holds `dtype`, which is not a 16-bit float.
template <typename Action>
auto with_native_type(DType dtype, const Action& action) {
  switch (dtype) {
    case DType::boolean:
    case DType::uint8: return action(uint8_t{});
    case DType::int8: return action(int8_t{});
    case DType::int16: return action(int16_t{});
    case DType::uint16: return action(uint16_t{});
    case DType::int32: return action(int32_t{});
    case DType::uint32: return action(uint32_t{});
    case DType::int64: return action(int64_t{});
    case DType::uint64: return action(uint64_t{});
    case DType::float32: return action(float{});
    case DType::float64: return action(double{});
    default: throw failure("internal error: no native type holds " + std::string(name_of(dtype)));
  }
}

// If T is an integer type, truncates toward zero, saturates, and turns NaN into 0.
template <typename T>
T convert_real(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
  }
  return static_cast<T>(value);
}

}  // namespace

Tensor::Tensor(DType dtype, std::vector<int64_t> shape)
    : dtype_(dtype), shape_(std::move(shape)), size_(count_elements(shape_)) {
  const auto bytes = static_cast<size_t>(size_ * size_of(dtype));
  // calloc leaves large blocks untouched until they are written.
  size_t space = bytes + kAlignment;
  void* start = std::calloc(space, 1);
  if (start == nullptr)
    throw failure("out of memory for a tensor of " + std::to_string(bytes) + " bytes",
                  Shortage::memory_or_time);
  const std::shared_ptr<void> block(start, std::free);
  data_ = {block, static_cast<std::byte*>(std::align(kAlignment, bytes, start, space))};
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  ensure(count_elements(shape) == size_, "a reshaped tensor keeps its size");
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

double Tensor::real_at(int64_t index) const {
  if (dtype_ == DType::float16) return from_float16(elements<uint16_t>()[index]);
  if (dtype_ == DType::bfloat16) return from_bfloat16(elements<uint16_t>()[index]);
  return with_native_type(dtype_, [&]<typename T>(T) { return static_cast<double>(elements<T>()[index]); });
}

int64_t Tensor::integer_at(int64_t index) const {
  if (is_float(dtype_)) return convert_real<int64_t>(real_at(index));
  return with_native_type(dtype_, [&]<typename T>(T) { return static_cast<int64_t>(elements<T>()[index]); });
}

void Tensor::set_real(int64_t index, double value) {
  switch (dtype_) {
    case DType::boolean: elements<uint8_t>()[index] = value != 0 ? 1 : 0; return;
    case DType::float16: elements<uint16_t>()[index] = to_float16(value); return;
    case DType::bfloat16: elements<uint16_t>()[index] = to_bfloat16(value); return;
    default: with_native_type(dtype_, [&]<typename T>(T) { elements<T>()[index] = convert_real<T>(value); });
  }
}

void Tensor::set_integer(int64_t index, int64_t value) {
  if (dtype_ == DType::boolean || dtype_ == DType::float16 || dtype_ == DType::bfloat16) {
    set_real(index, static_cast<double>(value));
  } else {
    with_native_type(dtype_, [&]<typename T>(T) { elements<T>()[index] = static_cast<T>(value); });
  }
}

}  // namespace hone
