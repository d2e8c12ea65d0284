// Inside this folder: the semantics of each arithmetic operation, applied to a batch of values at a time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "compiler/expr/expr.h"

namespace hone {

// One expression's values. Floats are in `reals`, rounded to their type; all others in `integers`.
struct Column {
  std::vector<int64_t> integers;
  std::vector<double> reals;

  Column() = default;
  Column(DType dtype, size_t size)
      : integers(is_float(dtype) ? 0 : size), reals(is_float(dtype) ? size : 0) {}
};

// Computes the first `count` values of `result`. `node` must not be a leaf or a tensor read.
void compute(const Expr& node, std::span<const Column* const> operands, size_t count, Column& result);

}  // namespace hone
