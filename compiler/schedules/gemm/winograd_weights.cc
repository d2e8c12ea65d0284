#include "compiler/schedules/gemm/winograd_weights.h"

#include <array>

namespace hone {
namespace {

constexpr DType kElement = DType::float32;
constexpr int64_t kTaps = 3;

// For a point from `begin` up to `end`.
Expr number_at(const Expr& point, int64_t begin, int64_t end,
               const std::function<double(int64_t)>& number_of) {
  Expr number = real(number_of(begin));
  for (int64_t p = begin + 1; p < end; ++p) number = select(equal(point, p), real(number_of(p)), number);
  return number;
}

}  // namespace

Definition WinogradWeights::packing(const Operand& weights) const {
  const Shape& shape = weights.type.shape;
  const Expr panels = ceil_div(shape[0], width_);
  const int64_t points = transforms_.points();
  Definition packing{{{kElement, {span_of(weights.layout, shape)}}}};
  const int64_t taps = packing.add(map_stage({panels, kTaps, kTaps, shape[1], width_}, [&](const Indices& i) {
    const Expr column = i[0] * width_ + i[4];
    return element_if(column < shape[0], 0, kElement,
                      {position_of(weights.layout, {column, i[3], i[1], i[2]})}, 0);
  }));
  const auto weight_of = [&](const Expr& point, int64_t tap) {
    return number_at(point, 0, points, [&](int64_t p) { return transforms_.of_tap(p, tap); });
  };
  const auto factor = [&](const Indices& i, const Expr& across, const Expr& channel, const Expr& column) {
    Expr total = real(0);
    for (int64_t y = 0; y < kTaps; ++y) {
      for (int64_t x = 0; x < kTaps; ++x)
        total = total +
                weight_of(i[1], y) * weight_of(across, x) * packing.at(taps, {i[0], y, x, channel, column});
    }
    return total;
  };
  if (lean_) {
    packing.add(map_stage({panels, points, shape[1], kTaps, width_}, [&](const Indices& i) {
      return factor(i, select(equal(i[3], 2), points - 1, i[3]), i[2], i[4]);
    }));
  } else {
    packing.add(map_stage({panels, points, points, shape[1] * width_},
                          [&](const Indices& i) { return factor(i, i[2], i[3] / width_, i[3] % width_); }));
  }
  return packing;
}

void WinogradWeights::dispatch(loop::Builder& b, const Expr& place, Type vector,
                               const std::function<void(const Read&)>& body) const {
  const int64_t last = transforms_.points() - 1;
  const auto stored = [&](const Expr& address, const Expr& which) {
    return load(vector, offset(address, which * width_, size_of(kElement)), true);
  };
  const auto read_stored = [&] {
    const Expr which = b.let(min(place, 2));
    body([&](const Expr& address) { return stored(address, which); });
  };
  b.when(place < 2 || equal(place, last), read_stored, [&] {
    const auto share = [&](double WinogradTransforms::Blend::* which) {
      return b.let(
          broadcast(number_at(place, 2, last, [&](int64_t p) { return transforms_.blend_of(p).*which; }),
                    vector.lanes));
    };
    const Expr of_first = share(&WinogradTransforms::Blend::first);
    const Expr of_last = share(&WinogradTransforms::Blend::last);
    body([&](const Expr& address) {
      return fma(stored(address, 2), of_last, fma(stored(address, 0), of_first, stored(address, 1)));
    });
  });
}

std::vector<Expr> WinogradWeights::row_of_taps(const Expr& panel, const Expr& channels, const Expr& channel,
                                               const Expr& row, Type vector) const {
  const std::array<int64_t, kTaps> points{0, 1, transforms_.points() - 1};
  std::vector<Expr> taps(kTaps, real(0, vector));
  for (int64_t across = 0; across < kTaps; ++across) {
    Expr factor = real(0, vector);
    for (int64_t down = 0; down < kTaps; ++down) {
      const int64_t group =
          lean_ ? points.at(down) : points.at(down) * transforms_.points() + points.at(across);
      const Expr position = (group * channels + channel) * channel_stride() + (lean_ ? across * width_ : 0);
      const Expr share =
          number_at(row, 0, kTaps, [&](int64_t tap) { return transforms_.share_in_tap(tap, down); });
      factor = fma(load(vector, offset(panel, position, size_of(kElement)), true), share, factor);
    }
    for (int64_t tap = 0; tap < kTaps; ++tap) {
      const double share = transforms_.share_in_tap(tap, across);
      if (share != 0) taps[tap] = fma(factor, real(share), taps[tap]);
    }
  }
  return taps;
}

std::vector<Expr> WinogradWeights::scaled(std::vector<Expr> line) const {
  for (int64_t point = 2; lean_ && point + 1 < transforms_.points(); ++point)
    line[point] = line[point] * real(transforms_.blend_of(point).scale, line[point]->type);
  return line;
}

}  // namespace hone
