// Inside this folder: whether a contraction is a plain sum or one of Winograd's, and which is likely to win.
#pragma once

#include "compiler/schedules/gemm/contraction.h"
#include "compiler/schedules/space/knobs.h"

namespace hone {

struct Algorithm {
  int64_t side = 1;
  bool lean = false;

  // The share of the points that have no weights of their own.
  double blended() const { return lean ? 1 - 3.0 / static_cast<double>(side + 2) : 0; }
};

// What is multiplied at each point, with squares of this side. A side of 1 is the plain sum.
Product product_by(const Task& task, int64_t side);

Algorithm likeliest_algorithm(const Task& task, const Target& target);

// As a knob's value, from the side of the squares. The plain sum's is 1.
inline GemmAlgorithm algorithm_of(int64_t side) { return static_cast<GemmAlgorithm>(side - 1); }
inline int64_t side_of(GemmAlgorithm algorithm) { return static_cast<int64_t>(algorithm) + 1; }

}  // namespace hone
