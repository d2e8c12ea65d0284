#include "compiler/quantize/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/error.h"

namespace hone::quantize {
namespace {

constexpr int64_t kBins = 4096;
constexpr int64_t kLevels = 256;
constexpr int64_t kStride = 16;  // In bins, between the clipping thresholds that are tried.

}  // namespace

double stored_scale(double scale, bool power_of_two) {
  const double usable = static_cast<float>(scale > 0 ? std::max(scale, 0x1p-60) : 1);
  return power_of_two ? std::exp2(std::ceil(std::log2(usable))) : usable;
}

void Histogram::widen(std::span<const float> values) {
  for (const float value : values) {
    if (!std::isfinite(value)) throw bad_input("the samples make it infinite or NaN");
    low_ = std::min<double>(low_, value);
    high_ = std::max<double>(high_, value);
  }
}

void Histogram::count(std::span<const float> values) {
  bins_.resize(kBins);
  const double density = kBins / (high_ - low_);
  for (const float value : values) {
    if (value != 0)
      ++bins_[std::clamp<int64_t>(static_cast<int64_t>((value - low_) * density), 0, kBins - 1)];
  }
}

double Histogram::edge(int64_t bin) const { return std::lerp(low_, high_, static_cast<double>(bin) / kBins); }

Histogram::Span Histogram::without_tails(double share) const {
  const double tail = std::reduce(bins_.begin(), bins_.end()) * share / (low_ < 0 && high_ > 0 ? 2 : 1);
  Span span{0, kBins};
  for (double cut = 0; edge(span.first + 1) <= 0 && (cut += bins_[span.first]) <= tail;) ++span.first;
  for (double cut = 0;
       edge(span.second - 1) >= 0 && span.second > span.first + 1 && (cut += bins_[span.second - 1]) <= tail;)
    --span.second;
  return span;
}

// Searches for the span with the least KL divergence, moving one end at a time. A span must include zero, and
// have at least one bin for each quantisation level.
Histogram::Span Histogram::least_divergent() const {
  Span best{0, kBins};
  double least = divergence(best);
  const auto consider = [&](Span span) {
    if (span.second - span.first < kLevels || edge(span.first) > 0 || edge(span.second) < 0) return;
    if (const double found = divergence(span); found < least) std::tie(least, best) = std::pair(found, span);
  };
  for (int round = 0; round < 2; ++round) {
    for (int64_t end = kBins; end > 0; end -= kStride) consider({best.first, end});
    for (int64_t start = 0; start < kBins; start += kStride) consider({start, best.second});
  }
  return best;
}

// The KL divergence of P from Q. P is the histogram clipped to the span, with the outliers added to its end
// bins. Q is the histogram inside the span after quantisation: each level's count is spread evenly over that
// level's bins that are not empty.
double Histogram::divergence(Span span) const {
  std::vector<double> clipped(bins_.begin() + span.first, bins_.begin() + span.second);
  const double inside = std::reduce(clipped.begin(), clipped.end());
  clipped.front() += std::reduce(bins_.begin(), bins_.begin() + span.first);
  clipped.back() += std::reduce(bins_.begin() + span.second, bins_.end());
  const double all = std::reduce(clipped.begin(), clipped.end());
  if (inside == 0) return HUGE_VAL;
  double total = 0;
  for (int64_t level = 0; level < kLevels; ++level) {
    const int64_t first = level * std::ssize(clipped) / kLevels;
    const std::span<const double> own =
        std::span(clipped).subspan(first, (level + 1) * std::ssize(clipped) / kLevels - first);
    const auto start = bins_.begin() + span.first + first;
    const double mass = std::max(std::reduce(start, start + std::ssize(own)), 1e-3);
    const auto used = static_cast<double>(std::ssize(own) - std::ranges::count(own, 0));
    for (const double count : own)
      total += count > 0 ? count / all * std::log(count / all / (mass / used / inside)) : 0;
  }
  return total;
}

Quantization Histogram::choose(const Options& options) const {
  Span span{0, kBins};
  if (low_ < high_ && options.method == Method::percentile)
    span = without_tails(1 - options.percentile / 100);
  if (low_ < high_ && options.method == Method::entropy) span = least_divergent();
  const double low = std::min(edge(span.first), 0.0);
  const double scale =
      stored_scale((std::max(edge(span.second), 0.0) - low) / (kLevels - 1), options.power_of_two);
  return {scale, std::clamp<int64_t>(std::llround(-low / scale), 0, kLevels - 1)};
}

}  // namespace hone::quantize
