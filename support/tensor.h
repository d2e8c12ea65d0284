// A dense, row-major tensor in host memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "support/dtype.h"

namespace hone {

// Copies share their elements, so write only to a tensor that you have just made.
class Tensor {
 public:
  Tensor() = default;

  // Filled with zeros, and aligned to 64 bytes. Throws if an extent is negative or the size overflows.
  Tensor(DType dtype, std::vector<int64_t> shape);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const { return size_; }

  std::span<std::byte> bytes() const { return {data_.get(), static_cast<size_t>(size_ * size_of(dtype_))}; }

  template <typename T>
  std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), bytes().size() / sizeof(T)};
  }

  // The same elements under another shape of the same size.
  Tensor reshaped(std::vector<int64_t> shape) const;

  // One element by flat index, converted from or to any type.
  double real_at(int64_t index) const;
  int64_t integer_at(int64_t index) const;
  void set_real(int64_t index, double value);
  void set_integer(int64_t index, int64_t value);

 private:
  DType dtype_ = DType::float32;
  std::vector<int64_t> shape_;
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

}  // namespace hone
