// Per-channel smoothing, as in SmoothQuant. A channel that is much larger than the others forces a coarse
// quantisation step on them all. Dividing it by a factor, and multiplying its weights by the same, moves the
// outlier into the weights, which may have room for it.
//
// Each candidate divides the channels by (size of the channel / size of its weights) ^ power, with or without
// centring. With equal weights and a power of 0.5, a channel 16 times as large as the many others shrinks by
// about 4 relative to them. Rounding to a step d adds a variance of d^2 / 12, so for an input row x and a
// weight column w, the variance added to the result is proportional to
//
//   (step of x)^2 * |w|^2 + (step of w)^2 * |x|^2
//
// The candidate with the least sum of that, over a sample of rows and columns, wins.
#include "compiler/quantize/encodings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/precision/layers.h"

namespace hone::quantize {
namespace {

constexpr int64_t kKeptRows = 192;
constexpr int64_t kKeptColumns = 96;
// Fixed scales leave headroom for a channel to reach kGrowthOfAChannel times its range in the samples, but at
// most kGrowthOfATensor times the whole tensor's range. On unseen photographs, a ResNet's channels often
// double while the tensor's peak stays the same.
constexpr double kGrowthOfAChannel = 2.5;
constexpr double kGrowthOfATensor = 1.3;
// Squares of values outside this range could overflow or underflow.
constexpr float kLargest = 1e15F;
constexpr double kSmallest = 1e-15;

using Numbers = std::vector<float>;

// Scales are rounded because the log stores them as text.
double to_four_digits(double value) {
  return std::stod(fmt::format("{:.4g}", std::abs(value) < 1e-30 ? 0 : value));
}

// Raises each value to at least `share` times the mean. If the mean is almost zero, all become 1.
void raise(Numbers& values, double share) {
  const double mean = std::reduce(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
  for (float& value : values)
    value = static_cast<float>(mean > kSmallest ? std::max<double>(value, share * mean) : 1);
}

// The largest and the least of x * factor + offset, and the sum of its squares.
struct Extremes {
  Extremes(const float* x, const float* factors, const float* offsets, size_t count) {
    constexpr size_t kLanes = 8;
    std::array<float, kLanes> highs{};
    std::array<float, kLanes> lows{};
    std::array<float, kLanes> sums{};
    const auto see = [&](size_t k, size_t lane) {
      const float value = x[k] * factors[k] + offsets[k];
      highs[lane] = std::max(highs[lane], value);
      lows[lane] = std::min(lows[lane], value);
      sums[lane] += value * value;
    };
    size_t k = 0;
    for (; k + kLanes <= count; k += kLanes) {
      for (size_t lane = 0; lane < kLanes; ++lane) see(k + lane, lane);
    }
    for (; k < count; ++k) see(k, 0);
    high = std::ranges::max(highs);
    low = std::ranges::min(lows);
    squares = std::reduce(sums.begin(), sums.end());
  }

  double high;
  double low;
  double squares;
};

}  // namespace

class ChannelStatistics::Fit {
 public:
  Fit(const ChannelStatistics& data, Scheme scheme, std::span<const WeightColumns> weights)
      : data_(data),
        scheme_(scheme),
        channels_(data.channels_),
        length_(scheme == Scheme::int8_blocks ? block_length_for(static_cast<int64_t>(channels_))
                                              : channels_),
        weight_sizes_(channels_),
        weight_squares_(channels_) {
    for (size_t k = 0; k < channels_; ++k) {
      const auto count = static_cast<double>(data.count_);
      means_.push_back(to_four_digits(data.sums_[k] / count));
      variances_.push_back(std::max(data.squares_[k] / count - std::pow(data.sums_[k] / count, 2), 0.0));
    }
    for (const WeightColumns& columns : weights) draw(columns);
    for (float& size : weight_sizes_) size = std::sqrt(size);
    raise(weight_sizes_, 0.25);
  }

  void consider(bool is_centred, double power, bool by_weights) {
    Encoding candidate{.means = means_, .is_centred = is_centred};
    Numbers factors = sizes(is_centred);
    for (size_t k = 0; k < channels_; ++k) {
      candidate.factors.push_back(std::pow(factors[k] / (by_weights ? weight_sizes_[k] : 1), -power));
      factors[k] *= static_cast<float>(candidate.factors[k]);
    }
    const double typical = std::ranges::max(factors);
    for (double& factor : candidate.factors) factor /= typical;
    if (scheme_ == Scheme::int8) fill_bytes(candidate);
    const double noise = noise_of(candidate);
    if (!best_.factors.empty() && !(noise < least_noise_)) return;
    least_noise_ = noise;
    best_ = std::move(candidate);
  }

  Encoding best() {
    for (double& factor : best_.factors) factor = to_four_digits(factor);
    return best_;
  }

 private:
  // Samples the weights' columns, and records the largest magnitude of each channel's taps in each.
  void draw(const WeightColumns& weights) {
    const int64_t stride = (weights.count + kKeptColumns - 1) / kKeptColumns;
    weights.for_each(stride, [&](int64_t column, std::span<const float> values) {
      const size_t start = peaks_.size();
      const int64_t first = weights.first_channel(column);
      peaks_.resize(start + channels_);
      float peak = 0;
      for (int64_t k = 0; k < std::ssize(values); ++k) {
        const int64_t channel = first + k / weights.taps;
        peak =
            std::max(peak, peaks_[start + channel] = std::max(peaks_[start + channel], std::abs(values[k])));
        weight_squares_[channel] += static_cast<double>(stride) * values[k] * values[k];
      }
      for (size_t k = 0; peak > 0 && k < channels_; ++k)
        weight_sizes_[k] += std::pow(peaks_[start + k] / peak, 2.0F);
      // In a grouped convolution, a column's rounding noise is multiplied only by its own group's channels.
      column_counts_.push_back(static_cast<double>(stride * weights.taps) /
                               static_cast<double>(weights.groups));
    });
  }

  // Each channel's magnitude. One that is small in the samples may be larger on other inputs, so none counts
  // as smaller than the mean.
  Numbers sizes(bool is_centred) const {
    Numbers all;
    for (size_t k = 0; k < channels_; ++k) {
      const double centre = is_centred ? means_[k] : 0;
      all.push_back(static_cast<float>(scheme_ == Scheme::int8
                                           ? std::max(data_.highs_[k] - centre, centre - data_.lows_[k])
                                           : std::sqrt(variances_[k] + std::pow(means_[k] - centre, 2))));
    }
    raise(all, 1);
    return all;
  }

  // Scales the factors, and sets the zero point, so that the whole range fits a byte.
  void fill_bytes(Encoding& encoding) const {
    const auto reach = [&](const Numbers& ends, double sign) {
      std::vector<double> own;
      for (size_t k = 0; k < channels_; ++k)
        own.push_back(std::max(sign * (ends[k] - (encoding.is_centred ? means_[k] : 0)), 0.0));
      const double most = kGrowthOfATensor * std::ranges::max(own);
      for (size_t k = 0; k < channels_; ++k)
        own[k] = std::min(kGrowthOfAChannel * own[k], most) * encoding.factors[k];
      return std::ranges::max(own);
    };
    const double below = reach(data_.lows_, -1);
    const double range = below + reach(data_.highs_, 1);
    const double step = range > kSmallest ? range / UINT8_MAX : 1;
    encoding.zero_point = std::min<int64_t>(std::llround(std::ceil(below / step)), UINT8_MAX);
    for (double& factor : encoding.factors) factor /= step;
  }

  // The estimated rounding noise in the layer's results. For schemes that scale each row or block at run
  // time, this also picks the best zero point.
  double noise_of(Encoding& encoding) const {
    const std::vector<int64_t> zero_points = scheme_ == Scheme::int8 || scheme_ == Scheme::int16
                                                 ? std::vector{encoding.zero_point}
                                                 : std::vector<int64_t>{8, 16, 32, 48, 64, 96, 128};
    Numbers factors;
    Numbers inverses;
    Numbers offsets;
    const Numbers zeros(channels_);
    for (size_t k = 0; k < channels_; ++k) {
      factors.push_back(static_cast<float>(encoding.factors[k]));
      inverses.push_back(1 / factors[k]);
      offsets.push_back(encoding.is_centred ? static_cast<float>(-means_[k] * factors[k]) : 0);
    }
    std::vector<double> noises(zero_points.size());
    for (size_t first = 0; first < channels_; first += length_) {
      double of_data = 0;
      double of_weights = 0;
      for (size_t k = first; k < first + length_; ++k) {
        of_data += variances_[k] * factors[k] * factors[k];
        of_weights += weight_squares_[k] * inverses[k] * inverses[k];
      }
      double weight_steps = 0;
      for (size_t column = 0; column < column_counts_.size(); ++column) {
        const Extremes found(&peaks_[column * channels_ + first], &inverses[first], &zeros[first], length_);
        weight_steps += column_counts_[column] * square_of_step(found, INT8_MAX, INT8_MAX);
      }
      for (double& noise : noises)
        noise += weight_steps * of_data + (scheme_ == Scheme::int8 ? of_weights : 0);
      const size_t rows = scheme_ == Scheme::int8 ? 0 : data_.kept_.size() / channels_;
      for (size_t row = 0; row < rows; ++row) {
        const Extremes found(&data_.kept_[row * channels_ + first], &factors[first], &offsets[first],
                             length_);
        for (size_t z = 0; z < noises.size(); ++z)
          noises[z] += of_weights / static_cast<double>(rows) *
                       square_of_step(found, UINT8_MAX - zero_points[z], zero_points[z]);
      }
    }
    const auto least = std::ranges::min_element(noises);
    encoding.zero_point = zero_points[least - noises.begin()];
    return *least;
  }

  double square_of_step(const Extremes& found, int64_t steps_above, int64_t steps_below) const {
    if (scheme_ == Scheme::int16) return found.squares / (kLengthOfRows * kLengthOfRows);
    const double step = std::max(found.high / static_cast<double>(steps_above),
                                 -found.low / static_cast<double>(steps_below));
    return step * step;
  }

  const ChannelStatistics& data_;
  Scheme scheme_;
  size_t channels_;
  size_t length_;  // The channels in a block. All of them, unless the scheme is int8_blocks.
  std::vector<double> means_;
  std::vector<double> variances_;
  Numbers peaks_;                      // For each drawn column, and each channel.
  std::vector<double> column_counts_;  // How many weights of a channel each drawn column stands for.
  Numbers weight_sizes_;               // Each channel's weights' size, relative to their columns' peaks.
  std::vector<double> weight_squares_;
  Encoding best_;
  double least_noise_ = 0;
};

ChannelStatistics::ChannelStatistics(int64_t channels)
    : channels_(channels),
      sums_(channels),
      squares_(channels),
      lows_(channels, kLargest),
      highs_(channels, -kLargest) {}

void ChannelStatistics::add(std::span<const float> rows) {
  for (; !rows.empty(); rows = rows.subspan(channels_)) {
    for (size_t k = 0; k < channels_; ++k) {
      const double value = rows[k];
      sums_[k] += value;
      squares_[k] += value * value;
    }
    for (size_t k = 0; k < channels_; ++k) {
      lows_[k] = std::min(lows_[k], rows[k]);
      highs_[k] = std::max(highs_[k], rows[k]);
    }
    const auto place = count_ < kKeptRows ? count_ : static_cast<int64_t>(random_() % (count_ + 1));
    ++count_;
    if (place >= kKeptRows) continue;
    kept_.resize(std::min(count_, kKeptRows) * channels_);
    std::ranges::copy(rows.first(channels_), kept_.begin() + place * static_cast<int64_t>(channels_));
  }
}

bool ChannelStatistics::is_usable() const {
  return count_ > 0 &&
         std::ranges::all_of(squares_, [](double sum) { return sum < double{kLargest} * kLargest; });
}

Encoding ChannelStatistics::fit(Scheme scheme, std::span<const WeightColumns> weights, bool is_padded) const {
  Fit fit(*this, scheme, weights);
  // After a ReLU most values are exact zeros, which fixed scales keep exact only if no mean is subtracted.
  const bool may_centre = !is_padded && (scheme != Scheme::int8 || std::ranges::min(lows_) < 0);
  for (const bool is_centred : {false, true}) {
    if (is_centred && !may_centre) break;
    for (const double power : {0.0, 0.25, 0.5, 0.75}) fit.consider(is_centred, power, true);
    if (scheme != Scheme::int8) continue;
    for (const double power : {0.25, 0.5, 1.0}) fit.consider(is_centred, power, false);
  }
  return fit.best();
}

}  // namespace hone::quantize
