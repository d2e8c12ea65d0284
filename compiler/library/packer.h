// Inside this folder: repacking a constant at build time, with code compiled for the building machine.
#pragma once

#include "compiler/expr/definition.h"
#include "support/shared_object.h"
#include "support/tensor.h"

namespace hone {

class Packer {
 public:
  explicit Packer(const Definition& packing);

  Tensor pack(const Tensor& contents) const;

 private:
  TensorType result_;
  SharedObject code_;
};

}  // namespace hone
