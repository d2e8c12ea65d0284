// Floating-point arithmetic, rounded to nearest. For these operations, computing in float64 and then
// narrowing gives the same result as rounding once. Only float32's fused multiply-add needs code of its own.
#include <cmath>

#include "gpu_emulator/decoder.h"

namespace hone::ptx {
namespace {

using Bits = uint64_t;

float single(Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

// Most of a model's run is spent here.
#if defined(__x86_64__)
[[gnu::target_clones("arch=x86-64-v3", "default")]]
#endif
void multiply_add(Register& result, const Register& a, const Register& b, const Register& c) {
#pragma clang loop vectorize(assume_safety)
  for (int lane = 0; lane < kLanes; ++lane)
    result[lane] = std::bit_cast<uint32_t>(std::fma(single(a[lane]), single(b[lane]), single(c[lane])));
}

Effect fused_singles(Decoder& d) {
  return [to = d.slot(0), a = d.slot(1), b = d.slot(2), c = d.slot(3)](Warp& warp, Mask mask) {
    if (mask == ~Mask{0}) return multiply_add(warp[to], warp[a], warp[b], warp[c]);
    Register result;
    multiply_add(result, warp[a], warp[b], warp[c]);
    assign(warp[to], result, mask);
  };
}

template <typename Function>
Effect in_reals(Decoder& d, Function function) {
  const Format f = d.format();
  if (f.bits == 32) {
    return d.over_lanes([=](Bits a, Bits b, Bits c) {
      return std::bit_cast<uint32_t>(static_cast<float>(function(single(a), single(b), single(c))));
    });
  }
  return d.lanewise([=](Bits a, Bits b, Bits c) {
    return f.from_real(function(f.to_real(a), f.to_real(b), f.to_real(c)));
  });
}

Effect extreme(Decoder& d) {
  return in_reals(d, [is_min = d.name() == "min", keeps_nan = d.take("NaN")](double a, double b, double) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == keeps_nan ? a : b;
    return (a < b || (a == b && std::signbit(a))) == is_min ? a : b;
  });
}

}  // namespace

Effect decode_float(Decoder& d) {
  if (d.formats().empty() || d.format().kind != 'f') return {};
  const std::string& name = d.name();
  if (name == "neg") return in_reals(d, [](double a, double, double) { return -a; });
  if (name == "abs") return in_reals(d, [](double a, double, double) { return std::abs(a); });
  if (name == "copysign") return in_reals(d, [](double a, double b, double) { return std::copysign(b, a); });
  if (name == "min" || name == "max") return extreme(d);
  // The rest must have `.rn`: without it, ptxas may fuse a multiply and an add, and the result is not
  // defined.
  if (!d.take("rn")) return {};
  if (name == "add") return in_reals(d, [](double a, double b, double) { return a + b; });
  if (name == "sub") return in_reals(d, [](double a, double b, double) { return a - b; });
  if (name == "mul") return in_reals(d, [](double a, double b, double) { return a * b; });
  if (name == "div") return in_reals(d, [](double a, double b, double) { return a / b; });
  if (name == "rcp") return in_reals(d, [](double a, double, double) { return 1 / a; });
  if (name == "sqrt") return in_reals(d, [](double a, double, double) { return std::sqrt(a); });
  if (name != "fma") return {};
  if (d.format().bits == 32) return fused_singles(d);
  return in_reals(d, [](double a, double b, double c) { return std::fma(a, b, c); });
}

}  // namespace hone::ptx
