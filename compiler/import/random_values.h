// Inside this folder: counter-based random numbers. Each is a hash of the session's seed, its count of runs,
// the node, the counters of the enclosing loops, and the element's position. So they are the same on every
// target and for any number of threads.
#pragma once

#include "compiler/import/value.h"

namespace hone {

enum class Distribution : uint8_t {
  uniform,  // From 0 up to but not including 1.
  normal    // With a mean of 0 and a deviation of 1.
};

// The result is float64 if `type` is, and otherwise float32. Nodes with the same `seed` give the same
// numbers.
Value random_values(GraphWriter& writer, Distribution distribution, const TensorType& type,
                    std::optional<double> seed);

// If the graph uses random numbers, adds the state ports that hold the seed and count the runs.
void connect_generator(GraphWriter& writer);

}  // namespace hone
