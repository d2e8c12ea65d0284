#include "compiler/precision/integer_weights.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/precision/layers.h"

namespace hone {
namespace {

// The RMS of the int8 weights under `has_small_weights`. About one pair in 2,000 then sums beyond 128.
constexpr float kSmallWeights = 26;
// The largest L2 norm of a column of int16 weights. Times kLengthOfRows, with the most that rounding adds to
// each norm, it stays under 2^31.
constexpr float kLengthOfColumns = 66000;
constexpr float kLeastStep = 1e-30F;

// Rounds to the nearest integer, in arithmetic that gives the same result on every host.
int32_t nearest(float value) {
  constexpr float kRounder = 3 << 22;
  return static_cast<int16_t>(std::bit_cast<int32_t>(value + kRounder));
}

// Reduces term(0) to term(count - 1) with `join`, in separate lanes so that the loop is vectorised.
template <typename Term, typename Join>
float fold(size_t count, const Term& term, const Join& join) {
  constexpr size_t kLanes = 8;
  std::array<float, kLanes> lanes{};
  size_t k = 0;
  for (; k + kLanes <= count; k += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] = join(lanes[lane], term(k + lane));
  }
  float total = 0;
  for (; k < count; ++k) total = join(total, term(k));
  for (const float lane : lanes) total = join(total, lane);
  return total;
}

float step_for(std::span<const float> values, const LayerPrecision& precision) {
  const float peak = fold(
      values.size(), [&](size_t k) { return std::abs(values[k]); },
      [](float a, float b) { return std::max(a, b); });
  if (peak < kLeastStep) return 1;
  const bool is_wide = precision.scheme == Scheme::int16;
  if (!is_wide && !precision.encoding.has_small_weights) return peak / INT8_MAX;
  const float unit = 1 / peak;
  const float length =
      peak *
      std::sqrt(
          fold(values.size(), [&](size_t k) { return values[k] * unit * (values[k] * unit); }, std::plus()));
  return is_wide ? std::max(peak / INT16_MAX, length / kLengthOfColumns)
                 : std::max(peak / INT8_MAX,
                            length / std::sqrt(static_cast<float>(values.size())) / kSmallWeights);
}

// Repeats each input channel's value for every filter tap, to line up with a column's weights.
std::vector<float> for_each_tap(const std::vector<double>& by_channel, int64_t taps) {
  std::vector<float> all;
  for (const double value : by_channel) all.insert(all.end(), taps, static_cast<float>(value));
  return all;
}

template <typename Code>
void round_columns(const WeightColumns& weights, const LayerPrecision& precision, IntegerWeights& rounded) {
  const Encoding& encoding = precision.encoding;
  const std::vector<float> factors = for_each_tap(encoding.factors, weights.taps);
  const std::vector<float> means = for_each_tap(encoding.means, weights.taps);
  const int64_t depth = weights.depth();
  const int64_t length = depth / rounded.scales.shape()[0];
  const double steps_to_peak = precision.scheme == Scheme::int8 ? 1
                               : precision.scheme == Scheme::int16
                                   ? kLengthOfRows
                                   : static_cast<double>(UINT8_MAX - encoding.zero_point);
  std::vector<float> smoothed(length);
  weights.for_each(1, [&](int64_t column, std::span<const float> all) {
    double bias = 0;
    for (int64_t first = 0; first < depth; first += length) {
      const float* own = all.data() + first;
      const int64_t place = weights.first_channel(column) * weights.taps + first;
      const float* factor = factors.data() + place;
      const float* mean = means.data() + place;
      Code* codes = rounded.codes.elements<Code>().data() + column * depth + first;
      for (int64_t k = 0; k < length; ++k) smoothed[k] = own[k] / factor[k];
      const float step = step_for(smoothed, precision);
      int64_t sum = 0;
      for (int64_t k = 0; k < length; ++k) sum += codes[k] = static_cast<Code>(nearest(smoothed[k] / step));
      const float kept = encoding.is_centred ? 0 : step;
      bias += fold(
          length,
          [&](size_t k) { return mean[k] * (own[k] - static_cast<float>(codes[k]) * kept * factor[k]); },
          std::plus());
      const int64_t start = -sum * encoding.zero_point;
      if (precision.scheme == Scheme::int8) bias += static_cast<double>(start) * step;
      rounded.starts.set_integer(first / length * weights.count + column, start);
      rounded.scales.set_real(first / length * weights.count + column, step / steps_to_peak);
    }
    rounded.biases.set_real(column, bias);
  });
}

}  // namespace

WeightColumns::WeightColumns(Tensor matrix, bool is_transposed)
    : values(std::move(matrix)),
      are_contiguous(is_transposed),
      count(values.shape()[is_transposed ? 0 : 1]),
      channels(values.shape()[is_transposed ? 1 : 0]) {}

WeightColumns::WeightColumns(const Graph& graph, NodeId product)
    : WeightColumns(
          graph[graph[product].inputs[1]].as<op::Constant>()->value,
          graph[product].as<op::Conv>() != nullptr || graph[product].as<op::MatMul>()->transpose_b) {
  taps = values.size() / count / channels;
  if (const auto* conv = graph[product].as<op::Conv>()) groups = conv->groups;
}

void WeightColumns::for_each(int64_t stride,
                             const std::function<void(int64_t, std::span<const float>)>& visit) const {
  const std::span<const float> all = values.elements<float>();
  if (are_contiguous) {
    for (int64_t column = 0; column < count; column += stride)
      visit(column, all.subspan(column * depth(), depth()));
    return;
  }
  // Neighbouring columns are gathered together, so that each cache line is read once.
  constexpr int64_t kTogether = 16;
  const int64_t apart = depth() + kTogether;
  std::vector<float> gathered(kTogether * apart);
  for (int64_t first = 0; first < count; first += kTogether * stride) {
    const int64_t own = std::min(kTogether, (count - first + stride - 1) / stride);
    for (int64_t k = 0; k < channels; ++k) {
      for (int64_t i = 0; i < own; ++i) gathered[i * apart + k] = all[k * count + first + i * stride];
    }
    for (int64_t i = 0; i < own; ++i)
      visit(first + i * stride, std::span(gathered).subspan(i * apart, depth()));
  }
}

IntegerWeights round_weights(const WeightColumns& weights, const LayerPrecision& precision) {
  const bool is_wide = precision.scheme == Scheme::int16;
  const int64_t depth = weights.depth();
  const int64_t blocks = precision.scheme == Scheme::int8_blocks ? depth / block_length_for(depth) : 1;
  IntegerWeights rounded{{is_wide ? DType::int16 : DType::int8, {weights.count, depth}},
                         {DType::int32, {blocks, weights.count}},
                         {DType::float32, {blocks, weights.count}},
                         {DType::float32, {weights.count}}};
  (is_wide ? round_columns<int16_t> : round_columns<int8_t>)(weights, precision, rounded);
  return rounded;
}

}  // namespace hone
