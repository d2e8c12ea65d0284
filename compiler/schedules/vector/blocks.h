// Inside this folder: fitting work to the caches.
#pragma once

#include "compiler/expr/expr.h"
#include "support/target.h"

namespace hone {

// An axis cut into blocks of about one size. Wanting 0 gives one block.
struct Blocks {
  Expr count = 1;
  int64_t size = 0;

  Blocks(const Expr& extent, int64_t wanted, int64_t multiple = 1);
};

// The size of those blocks, for an extent of at most `most`. Those of a fixed one are evened out.
int64_t block_size(int64_t most, bool is_fixed, int64_t wanted, int64_t multiple = 1);

// Room for so many elements in an odd number of cache lines. Rows that far apart do not share cache sets.
int64_t in_odd_lines(const Expr& count, DType dtype, const Target& target);

}  // namespace hone
