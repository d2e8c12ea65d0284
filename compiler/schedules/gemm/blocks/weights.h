// The format of B for weights in blocks.
#pragma once

#include "compiler/schedules/gemm/blocks/form.h"
#include "compiler/schedules/gemm/nest.h"

namespace hone {

// The codes lie as [vector of columns, word, column, byte], and the scales and zeros as [vector of columns,
// block, column]. That suits a tile of any width, so all of a kernel's variants share one copy. And it only
// moves elements, so a gather can read the same copy.
class BlockWeights : public FormatOfB {
 public:
  // Adds the weights' packings to the nest's kernel, which prefetches `prefetch_bytes` ahead.
  BlockWeights(Nest& nest, const BlockForm& form, int64_t prefetch_bytes);

  void prepare(const Site& chunk) override;

  // One field of the codes. `step` counts them from the start of the run.
  Expr read(const Site& site, int64_t vector, const Expr& step) override;

  // A group's scales or zeros, as float32.
  Expr of_group(const Site& site, int64_t input, int64_t vector, const Expr& group) const;

  void prefetch(const Site& site, const Expr& group) const;

 private:
  // The bytes of one vector of columns.
  int64_t stride_of(int64_t input) const;
  Expr address_of(const Site& site, int64_t input, int64_t vector, const Expr& group) const;

  Nest& nest_;
  const BlockForm& form_;
  int64_t prefetch_bytes_;
  std::map<int64_t, Expr> panels_;  // By input.
};

}  // namespace hone
