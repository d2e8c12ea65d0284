// Inside this folder: random numbers. Each is a hash of the session's seed, its count of runs, the node, the
// iterations of the loops around it, and the element's position. So they are the same on every target and for
// any number of threads.
#pragma once

#include "compiler/import/value.h"

namespace hone {

enum class Distribution : uint8_t {
  uniform,  // From 0 up to but not including 1.
  normal    // With a mean of 0 and a deviation of 1.
};

// In float64 if that is asked for, and otherwise in float32. Nodes with the same `seed` give the same
// numbers.
Value random_values(GraphWriter& writer, Distribution distribution, const TensorType& type,
                    std::optional<double> seed);

// If the graph has random numbers, adds the state that counts its runs.
void connect_generator(GraphWriter& writer);

}  // namespace hone
