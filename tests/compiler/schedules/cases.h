// Random graphs with awkward shapes, for each family.
#pragma once

#include <random>

#include "compiler/schedules/space/space.h"
#include "tests/kit/net.h"

namespace hone::test {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random_() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <typename T>
  T one_of(const std::vector<T>& choices) {
    return choices[between(0, std::ssize(choices) - 1)];
  }

 private:
  std::mt19937_64 random_;
};

// A knob takes a word that begins with `preferred`, if it has one.
Schedule random_schedule(const Space& space, Dice& dice, const std::string& preferred = "");

Graph random_integer_matmul(Dice& dice);
Graph random_integer_conv(Dice& dice);
Graph random_small_bytes(Dice& dice);  // Either of those, with few large weights, as after training.
Graph random_integer_winograd(Dice& dice);
Graph random_integer_window(Dice& dice);
Graph random_bfloat16(Dice& dice);
Graph random_float16(Dice& dice);  // Matmuls and convolutions for tensor cores.
Graph random_tf32(Dice& dice);
Graph random_matmul(Dice& dice);
Graph random_whole_tiles(Dice& dice);  // A matmul that a GPU can copy 16 bytes at a time.
Graph random_conv(Dice& dice);
Graph random_winograd(Dice& dice);
Graph random_other_winograd(Dice& dice);  // Windows other than the plain 3x3 one.
Graph random_dense(Dice& dice);           // A GEMM by weights, large enough for the paired microkernel.
Graph random_large_dense(Dice& dice);     // Likewise for Strassen's algorithm.
Graph random_strided_winograd(Dice& dice);
Graph random_attention(Dice& dice);
Graph random_block(Dice& dice);         // Depthwise and pointwise convolutions, large enough to fuse.
Graph random_stem(Dice& dice);          // A first convolution and the window after it, likewise.
Graph random_normed(Dice& dice);        // A layer norm beside a matmul, likewise.
Graph random_swappable(Dice& dice);     // A matmul and the kernel that writes its operand.
Graph random_branches(Dice& dice);      // Convolutions that are joined.
Graph random_image_path(Dice& dice);    // Convolutions and pools that each feed only the next.
Graph random_integer_path(Dice& dice);  // Likewise of bytes.
Graph random_row_path(Dice& dice);      // Likewise matmuls, norms and softmaxes.
Graph random_planar_image(Dice& dice);  // A convolution from or to NCHW.
Graph random_bottleneck(Dice& dice);    // A depthwise convolution of many channels, between two others.
Graph random_joins(Dice& dice);         // Concats and slices, whose parts have other readers too.
Graph random_window(Dice& dice);
Graph random_planes(Dice& dice);
Graph random_rows(Dice& dice);
Graph random_movement(Dice& dice);
Graph random_pad(Dice& dice);
Graph random_image_pad(Dice& dice);  // In the shapes that a Hexagon copies in ways of their own.

Graph random_block_weights(Dice& dice);
Graph random_cached_attention(Dice& dice);

// Graphs of the families above, in lower precisions.
Graph random_bfloat16_product(Dice& dice);  // Either operand may be computed, and the depth may be odd.
Graph random_bfloat16_path(Dice& dice);     // Attention, or layers that hand over narrow tensors.
Graph random_float16_sums(Dice& dice);
Graph random_float16_weights(Dice& dice);
Graph random_int16_rows(Dice& dice);
Graph random_int8_rows(Dice& dice);
Graph random_int8_blocks(Dice& dice);
Graph random_int8_path(Dice& dice);

// For a GPU, in gpu_cases.cc.
Graph random_gpu_attention(Dice& dice);
Graph random_attention_in_11_bits(Dice& dice);
Graph random_gpu_bfloat16(Dice& dice);
Graph random_float16_layer(Dice& dice);
Graph random_long_rows(Dice& dice);
// As BERT's, after a norm.
Graph transformer_layer(const Expr& tokens, Net& net, int64_t heads, int64_t head_size);

}  // namespace hone::test
