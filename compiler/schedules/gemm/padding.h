// Inside this folder: reading a convolution's padding without a padded copy of its channels-last data.
#pragma once

#include "compiler/schedules/vector/vectorizer.h"

namespace hone {

// Fills whole vectors of a part's scratch with at least `count` zeros, and gives their address.
Expr add_zeros(loop::Builder& b, int64_t& local_bytes, const Expr& count, Type vector);

// The address of the data at indices that count from the start of its padding, or else `zeros`.
Expr pixel_or_zeros(const Task& task, const Memory& data, Indices indices, const Expr& zeros);

}  // namespace hone
