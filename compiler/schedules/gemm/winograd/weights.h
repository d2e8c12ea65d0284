// A convolution's weights as Winograd's kernel stores and reads them.
//
// Transformed, 9 weights become 16, 36 or 64, and reading those from memory can take longer than multiplying
// by them. So `lean` weights are only partly transformed: they keep the three key points of each line, and
// the kernel blends the others in its registers.
#pragma once

#include "compiler/schedules/gemm/formats.h"
#include "compiler/schedules/gemm/winograd/squares.h"

namespace hone {

// They lie as [panel, group, step, stored point of the group, column in the panel, channel in the step]. A
// group is the points that read the same memory: a line of them, or just one.
class TransformedWeights : public PackedWeights {
 public:
  TransformedWeights(Nest& nest, const Squares& squares, bool lean);

  Definition packing() const;

  void dispatch(const Site& site, const loop::Builder::Block& body) override;
  Expr read(const Site& site, int64_t vector, const Expr& step) override;

  // A blend leaves out its scale, which this puts into a line of products.
  std::vector<Expr> scaled(std::vector<Expr> line) const;

  // One row of a channel's taps, worked out again from the stored factors, for a vector of output channels.
  std::vector<Expr> row_of_taps(const Expr& first_output, const Expr& channel, const Expr& row) const;

 private:
  Nest& nest_;
  const Squares& squares_;
  bool lean_;
  Expr key_ = 0;  // The stored point that the plane reads. In a blend, it is undefined, and these are not:
  Expr of_first_;
  Expr of_last_;
};

}  // namespace hone
