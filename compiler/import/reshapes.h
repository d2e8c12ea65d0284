// Inside this folder: reshapes that leave part of the new shape for the importer to infer.
#pragma once

#include "compiler/import/value.h"

namespace hone {

// Replaces a -1 in `shape` with the extent that preserves the input's element count.
Shape completed(Shape shape, const TensorType& input);

// Removes the given axes, or every axis of extent 1 if `axes` is empty. In that case, an extent that is 1 at
// only some sizes is bad input.
Value squeeze_given_or_all(const Value& value, std::vector<int64_t> axes);

}  // namespace hone
