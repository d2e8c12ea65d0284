// Inside this folder: fitting work to the caches.
#pragma once

#include "compiler/expr/expr.h"
#include "support/target.h"

namespace hone {

// An axis cut into blocks of about one size. A `wanted` size of 0 gives one block.
struct Blocks {
  Expr count = 1;
  int64_t size = 0;

  Blocks(const Expr& extent, int64_t wanted, int64_t multiple = 1);
};

// The size of those blocks, for an extent of at most `most`. A fixed extent's blocks are evened out: 100 with
// `wanted` 64 gives 50.
int64_t block_size(int64_t most, bool is_fixed, int64_t wanted, int64_t multiple = 1);

// Rounds a count of elements up to an odd number of cache lines. Rows with that stride spread over all the
// cache's sets.
int64_t in_odd_lines(const Expr& count, DType dtype, const Target& target);

}  // namespace hone
