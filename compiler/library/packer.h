// Inside this folder: repacking a constant at build time, with code compiled for the building machine.
#pragma once

#include <functional>
#include <string_view>

#include "compiler/expr/definition.h"
#include "support/shared_object.h"
#include "support/target.h"
#include "support/tensor.h"

namespace hone {

// What packings are compiled for: every processor of the architecture runs it, so each gives the same bytes.
Target packing_target(Architecture architecture);

// Takes a stream of bytes, a piece at a time.
using ByteSink = std::function<void(std::string_view)>;

class Packer {
 public:
  explicit Packer(const Definition& packing);

  // The result is never whole in memory. The stages before it are.
  void pack(const Tensor& contents, const ByteSink& sink) const;

 private:
  Shape grid_;        // How many pieces lie along each of the result's first axes.
  Definition piece_;  // One of them, whose place in the grid is the dimensions.
  SharedObject code_;
};

}  // namespace hone
