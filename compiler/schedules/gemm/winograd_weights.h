// Inside this folder: a convolution's weights as Winograd's kernel stores and reads them.
//
// Transformed, 9 weights become 16 or 36, and reading those from memory can take longer than multiplying by
// them. So `lean` weights keep only three points of each line, and the kernel blends the others in its
// registers.
#pragma once

#include "compiler/loop/builder.h"
#include "compiler/schedules/gemm/winograd_transforms.h"
#include "compiler/tasks/task.h"

namespace hone {

// They lie as [panel, group, channel, stored point of the group, column in the panel].
class WinogradWeights {
 public:
  WinogradWeights(const WinogradTransforms& transforms, bool lean, int64_t width)
      : transforms_(transforms), lean_(lean), width_(width) {}

  // A group is the points that read the same memory: a line of them, or just one.
  int64_t points_in_group() const { return lean_ ? transforms_.points() : 1; }
  int64_t groups() const { return transforms_.points() * transforms_.points() / points_in_group(); }
  // Elements from one channel to the next.
  int64_t channel_stride() const { return (lean_ ? 3 : 1) * width_; }

  Definition packing(const Operand& weights) const;

  // Emits `body` for each way in which the point at `place` in its group may be read. It gets a function from
  // the address of a vector of the group's first point to that vector of this point.
  using Read = std::function<Expr(const Expr& address)>;
  void dispatch(loop::Builder& b, const Expr& place, Type vector,
                const std::function<void(const Read&)>& body) const;

  // One row of a channel's 3x3 taps, worked out again from the stored factors. `panel` is the address of the
  // wanted vector for the panel's first group and channel.
  std::vector<Expr> row_of_taps(const Expr& panel, const Expr& channels, const Expr& channel, const Expr& row,
                                Type vector) const;

  // A blend leaves out its scale, which this puts into a line of products.
  std::vector<Expr> scaled(std::vector<Expr> line) const;

 private:
  const WinogradTransforms& transforms_;
  bool lean_;
  int64_t width_;
};

}  // namespace hone
