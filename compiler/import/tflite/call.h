// Inside this folder: the operands and options of one TFLite operation, as passed to its import function.
//
// A quantised int8 tensor is held as uint8, with 128 added to its values and to its zero point.
#pragma once

#include <map>

#include "compiler/import/tflite/schema_generated.h"
#include "compiler/import/value.h"
#include "support/error.h"

namespace hone::tflite_import {

namespace file = tflite_file;
using Integers = std::vector<int64_t>;

template <typename T>
Integers integers_in(const flatbuffers::Vector<T>* list) {
  Integers numbers(list != nullptr ? list->size() : 0);
  // Use memcpy, since a damaged file may misalign the elements.
  for (size_t i = 0; i < numbers.size(); ++i) {
    T number;
    std::memcpy(&number, list->Data() + i * sizeof(T), sizeof(T));
    numbers[i] = number;
  }
  return numbers;
}

struct Operand {
  Value value;  // Undefined for a result that has not been built yet.
  DType dtype = DType::float32;
  std::vector<double> scales;  // None, one, or one for each index along `axis`.
  Integers zero_points;
  int64_t axis = 0;
  // The file's type is quantised int8, which is held here as uint8.
  bool was_signed = false;
  bool is_complex =
      false;  // `value` then holds the magnitude, which is all that supported operators can use.

  bool has_bytes() const { return !scales.empty() && dtype == DType::uint8; }
  // These two are bad input unless the tensor has exactly one scale.
  float scale() const;
  int64_t zero_point() const;

  // The value minus its zero point, in int32.
  Value centred() const;
  Value real() const;  // Dequantised, if it has a scale.
};

// Adds a constant: a scalar if all the numbers are equal, and otherwise a vector that is shaped to broadcast
// along an axis with `axes_after` axes after it.
Value add_numbers(GraphWriter& writer, DType dtype, const std::vector<double>& numbers,
                  int64_t axes_after = 0);

class Call {
 public:
  Call(const file::Operation& operation, std::vector<std::optional<Operand>> inputs,
       std::vector<Operand> results, GraphWriter& writer)
      : operation_(operation), inputs_(std::move(inputs)), results_(std::move(results)), writer_(writer) {}

  GraphWriter& writer() const { return writer_; }
  bool has(size_t input) const { return input < inputs_.size() && inputs_[input]; }
  size_t input_count() const { return inputs_.size(); }
  const Operand& operator[](size_t input) const;
  const Operand& result() const { return results_[0]; }
  int64_t result_count() const { return std::ssize(results_); }

  // Whether the result and the first `count` inputs are all quantised to 8 bits.
  bool is_of_bytes(size_t count) const;

  Tensor constant(size_t input) const;
  Integers integers(size_t input) const;
  int64_t integer(size_t input) const;
  std::vector<Expr> extents(size_t input) const;  // They may depend on dynamic dimensions.

  // The operation's options, or the schema's defaults if it has none of type T.
  template <typename T>
  const T& options() const {
    alignas(4) static constexpr std::array<uint8_t, 12> kEmptyTable{8, 0, 0, 0, 4, 0, 4, 0, 4, 0, 0, 0};
    if (operation_.options_type() != file::OptionsTraits<T>::enum_value || operation_.options() == nullptr)
      return *flatbuffers::GetRoot<T>(kEmptyTable.data());
    return *static_cast<const T*>(operation_.options());
  }

  // Applies a fused activation to an unquantised value, and then quantises it if the operation's result has a
  // scale.
  Value finish(const Value& real, int activation = 0) const;

 private:
  const file::Operation& operation_;
  std::vector<std::optional<Operand>> inputs_;
  std::vector<Operand> results_;
  GraphWriter& writer_;
};

// The range that a fused activation clips to.
std::pair<double, double> limits_of(int activation);

// Convert NHWC, which the file uses, to NCHW, which convolutions and pools take, and back. The optimiser
// cancels the transposes between layers.
Value to_planes(const Value& image);
Value from_planes(const Value& image);

struct Outputs : std::vector<Value> {
  using vector::vector;
  Outputs(const Value& only) : vector{only} {}  // NOLINT(*-explicit-*)
};

using OperatorTable = std::map<file::Code, std::function<Outputs(const Call&)>>;

// Each table is defined in the .cc file of the same name.
OperatorTable elementwise_operators();
OperatorTable layer_operators();
OperatorTable resize_operators();
OperatorTable row_operators();
OperatorTable shape_operators();

}  // namespace hone::tflite_import
