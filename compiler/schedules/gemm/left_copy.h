// Inside this folder: copies of a product's left operand, which the product reads in its place.
#pragma once

#include <optional>

#include "compiler/tasks/task.h"
#include "support/target.h"

namespace hone {

struct LeftCopy {
  Stage stage;
  Layout layout;
};

// A convolution's data with its padding, if it has any.
std::optional<LeftCopy> padded_copy(const Task& task);

// A matmul's operand with k innermost.
LeftCopy packed_copy(const Task& task, int64_t left, const Target& target);

}  // namespace hone
