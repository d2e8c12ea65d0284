// Inside this folder: the value that --constant gives an input.
#pragma once

#include "compiler/import/model_options.h"
#include "compiler/import/value.h"

namespace hone {

// A single number is broadcast to the shape. A number that the type cannot hold, or the wrong count of
// numbers, is bad input.
Value add_constant_input(GraphWriter& writer, const std::vector<std::string>& numbers,
                         const TensorType& type);

}  // namespace hone
