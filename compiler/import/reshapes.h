// Inside this folder: reshapes that leave part of the new shape for the importer to work out.
#pragma once

#include "compiler/import/value.h"

namespace hone {

// With the extent that keeps the input's count of elements in the place of the -1, if there is one.
Shape completed(Shape shape, const TensorType& input);

// Without these axes, or if there are none without every axis of extent 1. An extent that is 1 at only some
// sizes is then bad input.
Value squeeze_given_or_all(const Value& value, std::vector<int64_t> axes);

}  // namespace hone
