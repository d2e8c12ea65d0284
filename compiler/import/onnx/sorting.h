// Sorting, and finding the elements that are set, as parallel kernels.
#pragma once

#include "compiler/import/value.h"

namespace hone::onnx_import {

// Argsort of keys [rows, length]. Returns [rows, count]: the indices of each row's first `count` keys in
// sorted order. The sort is stable, and NaN is larger than any number.
Value sorted_indices(const Value& keys, const Expr& count, bool largest_first);

// The indices of a vector's true elements, in ascending order. The result's extent depends on data.
Value indices_of_true(const Value& flags);

// Binary search, for use in a stage of `compute`: counts the elements <= `value` in the definition's tensor
// number `vector`, which is an ascending int64 vector.
Expr count_at_most(const Definition& definition, int64_t vector, const Expr& value);

}  // namespace hone::onnx_import
