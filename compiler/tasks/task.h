// A task is one distinct kernel: what it computes, and how its operands lie in memory.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/graph/operators.h"
#include "compiler/tasks/layout.h"

namespace hone {

// A value for each dynamic dimension, and then for each found one.
using Size = std::vector<int64_t>;

struct Operand {
  TensorType type;
  Layout layout;
  bool constant = false;          // Known at build time, so a schedule may pack it for free.
  std::optional<Range> values;    // An integer constant's range, for trials. Not part of the key.
  bool rarely_saturates = false;  // Of int8 weights on a target with ByteDot::saturating; see saturation.h.
};

struct Task {
  std::string key;            // Equal exactly for tasks that are the same: "conv-" and 16 hex digits.
  Kind kind = Kind::compute;  // Of the anchor.

  // The operator that the others were fused into. A matmul's or convolution's operands are inputs 0 and 1,
  // and its sum is the first stage.
  Operator anchor;
  Definition definition;
  std::vector<Operand> inputs;  // One for each of the definition's.
  Operand output;
  Size tuned_at;  // The size that its schedule is chosen for. Empty means the largest.

  bool plain_sums = false;  // Rules out algorithms that mix different results' terms, such as Winograd's.

  // Not empty for a fused kernel: tasks that each feed the next, so that a schedule may run them on one tile
  // of rows at a time. The kernel's inputs are the stages' inputs in order, less each stage's `fed_input`.
  std::vector<Task> fused_stages;
  // Of a fused stage: the input that is the result of the stage before it.
  int64_t fed_input = -1;
  // Of a fused stage: its kernel has a variant for each size, even if the stage itself is static.
  bool in_dynamic_kernel = false;

  // An extent's value at the size that the task is tuned at.
  int64_t typical(const Expr& extent) const;
};

// A tensor's bytes when every dynamic dimension is at its largest.
int64_t most_bytes(const TensorType& type);

// Fills in the kind and the key.
Task make_task(Operator anchor, Definition definition, std::vector<Operand> inputs, Operand output);

// The task with its key recomputed, after a change to its operands' layouts.
Task with_new_key(const Task& task);

Task with_plain_sums(Task task);

Task fuse_tasks(Kind kind, std::vector<Task> stages);

// One stage of a fused kernel, for the size that the kernel is tuned at.
Task fused_stage_of(const Task& fused, size_t stage);

// The stage with a product's or an attention's first sum. For other operators it is the first stage.
const Stage& sum_of(const Task& task);

// The window of a convolution or a pool.
template <typename Anchor>
auto& window_of(Anchor& anchor) {
  auto* conv = std::get_if<op::Conv>(&anchor);
  return conv != nullptr ? conv->window : std::get<op::Pool>(anchor).window;
}

// Whether the anchor is a pool whose one window covers the whole image.
bool is_global_pool(const Operator& anchor, const TensorType& data);

// Whether Winograd's algorithm can pay in float32: a small window whose positions overlap, over enough
// channels to repay its transforms.
bool may_use_winograd(const op::Conv& conv, const TensorType& weights);
// Whether Winograd's algorithm is so sure to pay that the input is worth copying to channels-last: the window
// is a plain 3x3 one.
bool is_winograd_shaped(const op::Conv& conv, const TensorType& weights);

// Whether the anchor is a two-dimensional float32 depthwise convolution of NCHW data, with a small window and
// no stride or dilation.
bool suits_planes(const Operator& anchor, const Operand& data, const TensorType& weights);

// The task's arithmetic operations at the size that it is tuned at, a multiply-add counting as two.
int64_t flop_of(const Task& task);

// For people: "128x384x1536" (MxKxN) or "1x64x56x56 * 64x64x3x3".
std::string describe_shape(const Task& task);

// " at n=32", naming the dynamic dimensions that its extents depend on. Empty if there are none.
std::string describe_size(const Task& task);

// "NN", "NT", "TN" or "TT" for a matmul; for others the order of the output's axes in memory, as "0,2,3,1",
// or "16c" if it is in blocks of 16 channels.
std::string describe_layout(const Task& task);

}  // namespace hone
