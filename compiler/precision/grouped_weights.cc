#include "compiler/precision/grouped_weights.h"

#include <algorithm>
#include <cmath>

namespace hone {

op::BlockMatMul block_matmul_for(Scheme scheme) {
  return {.bits = scheme == Scheme::int4_groups ? 4 : 8, .rounds_data = true};
}

// Signed codes have one more negative value than positive (-8 to 7 in four bits). So the scale's sign is
// chosen to map each block's largest magnitude to the most negative code.
IntegerWeights round_in_blocks(const WeightColumns& weights, const op::BlockMatMul& op) {
  const int64_t depth = weights.depth();
  const auto zero = static_cast<float>(1 << (op.bits - 1));
  IntegerWeights rounded{.codes = Tensor(DType::uint8, {weights.count, depth * op.bits / 8}),
                         .scales = Tensor(DType::bfloat16, {weights.count, depth / op.block})};
  const std::span<uint8_t> bytes = rounded.codes.elements<uint8_t>();
  weights.for_each(1, [&](int64_t column, std::span<const float> values) {
    for (int64_t first = 0; first < depth; first += op.block) {
      const std::span<const float> block = values.subspan(first, op.block);
      const int64_t number = (column * depth + first) / op.block;
      const float extreme =
          std::ranges::max(block, {}, [](float it) { return std::isnan(it) ? HUGE_VALF : std::abs(it); });
      rounded.scales.set_real(number, extreme / -zero);
      const auto scale = static_cast<float>(rounded.scales.real_at(number));
      for (int64_t k = 0; k < op.block; ++k) {
        const float steps = scale != 0 && std::isfinite(scale) ? block[k] / scale : 0;
        const auto code = std::lrint(std::clamp(steps + zero, 0.0F, 2 * zero - 1));
        const int64_t bit = (number * op.block + k) * op.bits;
        bytes[bit / 8] |= code << bit % 8;
      }
    }
  });
  return rounded;
}

}  // namespace hone
