// Inside this folder: repacking a constant at build time, with code compiled for the building machine.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/expr/definition.h"
#include "support/shared_object.h"
#include "support/target.h"
#include "support/tensor.h"

namespace hone {

// The target of packing kernels: the architecture's baseline, so that every processor can run them and gets
// the same bytes.
Target packing_target(Architecture architecture);

// Takes a stream of bytes, a piece at a time.
using ByteSink = std::function<void(std::string_view)>;

class Packer {
 public:
  explicit Packer(const Definition& packing);

  // Streams the packed result to `sink`, and never holds all of it. Intermediate stages are held whole.
  void pack(const Tensor& contents, const ByteSink& sink) const;

 private:
  Shape grid_;        // The number of pieces along each of the result's leading axes.
  Definition piece_;  // Computes one piece. Its dynamic dimensions are the piece's indices in the grid.
  SharedObject code_;
};

}  // namespace hone
