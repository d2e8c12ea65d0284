// Sorting, and finding the elements that are set, as parallel kernels.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// For keys [rows, length], the indices [rows, count] of each row's first keys in order. Equal keys keep
// theirs, and NaN is larger than any number.
Value sorted_indices(const Value& keys, const Expr& count, bool largest_first);

// The rising indices of a vector's true elements. Their number depends on data.
Value indices_of_true(const Value& flags);

// For the stages of `compute`: how many elements of a rising vector of int64 are at most `value`.
Expr count_at_most(const Definition& definition, int64_t vector, const Expr& value);

}  // namespace hone::onnx_import
