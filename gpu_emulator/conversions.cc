// Moves, conversions, comparisons and selections.
#include <algorithm>
#include <cmath>

#include "gpu_emulator/decoder.h"

namespace hone::ptx {
namespace {

using Bits = uint64_t;

// `mov`. Either operand may be a list of parts to pack or unpack, with the least significant first.
Effect move(Decoder& d) {
  const std::vector<Slot> to = d.slots(0);
  const std::vector<Slot> from = d.slots(1);
  if (to.size() == from.size())
    return [a = to[0], b = from[0]](Warp& warp, Mask mask) { assign(warp[a], warp[b], mask); };
  const Format part{'b', d.format().bits / static_cast<int>(std::max(to.size(), from.size()))};
  return [=](Warp& warp, Mask mask) {
    for_each_lane(mask, [&](int lane) {
      Bits whole = from.size() == 1 ? warp[from[0]][lane] : 0;
      for (size_t k = 0; from.size() > 1 && k < from.size(); ++k)
        whole |= part.clean(warp[from[k]][lane]) << part.bits * k;
      for (size_t k = 0; k < to.size(); ++k) warp[to[k]][lane] = whole >> part.bits * k;
    });
  };
}

using Rounding = double (*)(double);

Rounding rounding_to_whole(Decoder& d) {
  if (d.take("rni")) return [](double x) { return std::nearbyint(x); };
  if (d.take("rzi")) return [](double x) { return std::trunc(x); };
  if (d.take("rmi")) return [](double x) { return std::floor(x); };
  if (d.take("rpi")) return [](double x) { return std::ceil(x); };
  return [](double x) { return x; };
}

// Converts a float to an integer, saturating. NaN gives 0, or only the top bit if either type has 64 bits.
Bits saturate(double value, Format to, Format from) {
  if (std::isnan(value)) return to.bits == 64 || from.bits == 64 ? Bits{1} << (to.bits - 1) : 0;
  const double end = std::ldexp(1.0, to.bits - (to.is_signed() ? 1 : 0));
  if (value >= end) return ~Bits{0} >> (64 - to.bits + (to.is_signed() ? 1 : 0));
  if (!to.is_signed()) return static_cast<Bits>(std::max(value, 0.0));
  return static_cast<int64_t>(std::max(value, -end));
}

Bits round_to_tf32(Bits bits, Bits /*b*/, Bits /*c*/) {
  return std::isnan(Format{'f', 32}.to_real(bits)) ? 0x7fffe000 : (bits + 0x1000) & ~Bits{0x1fff};
}

Effect convert(Decoder& d) {
  const Format to = d.format();
  const Format from = d.formats().at(1);
  if (to.kind == 't') return d.take("rna") ? d.over_lanes(round_to_tf32) : Effect();
  d.take("rn");
  if (to.is_pair) {
    return d.over_lanes([=](Bits a, Bits b, Bits) {
      return to.from_real(from.to_real(a)) << 16 | to.from_real(from.to_real(b));
    });
  }
  if (from.kind == 'f') {
    return d.over_lanes([=, round = rounding_to_whole(d)](Bits a, Bits, Bits) {
      const double value = round(from.to_real(a));
      return to.kind == 'f' ? to.from_real(value) : saturate(value, to, from);
    });
  }
  if (to.kind != 'f') return d.over_lanes([=](Bits a, Bits, Bits) { return to.clean(from.clean(a)); });
  return d.over_lanes([=](Bits a, Bits, Bits) {
    const auto rounded = [&](auto whole) {
      return to.from_real(to.bits == 32 ? static_cast<float>(whole) : static_cast<double>(whole));
    };
    return from.is_signed() ? rounded(static_cast<int64_t>(from.clean(a))) : rounded(from.clean(a));
  });
}

// Each comparison is the set of outcomes that it accepts.
enum Outcome : Bits { less = 1, same = 2, greater = 4, unordered = 8 };

Bits accepted_outcomes(Decoder& d) {
  const std::map<std::string, Bits> ordered{{"lt", less},    {"le", less | same},    {"eq", same},
                                            {"gt", greater}, {"ge", greater | same}, {"ne", less | greater}};
  for (const auto& [name, outcomes] : ordered) {
    if (d.take(name)) return outcomes;
    if (d.take(name + "u")) return outcomes | unordered;
  }
  return d.take("nan") ? unordered : d.take("num") ? less | same | greater : 0;
}

Effect compare(Decoder& d) {
  const Format f = d.format();
  const auto accepts = [outcomes = accepted_outcomes(d)](auto a, auto b) -> Bits {
    return (outcomes & (a < b ? less : a == b ? same : a > b ? greater : unordered)) != 0;
  };
  if (f.is_pair) {
    return [=, to = d.slots(0), a = d.slot(1), b = d.slot(2)](Warp& warp, Mask mask) {
      for_each_lane(mask, [&](int lane) {
        for (size_t k = 0; k < to.size(); ++k)
          warp[to[k]][lane] = accepts(f.to_real(warp[a][lane] >> 16 * k), f.to_real(warp[b][lane] >> 16 * k));
      });
    };
  }
  if (f.kind == 'f')
    return d.over_lanes([=](Bits a, Bits b, Bits) { return accepts(f.to_real(a), f.to_real(b)); });
  return d.over_lanes([=, sign = f.is_signed() ? Bits{1} << 63 : 0](Bits a, Bits b, Bits) {
    return accepts(f.clean(a) ^ sign, f.clean(b) ^ sign);
  });
}

}  // namespace

Effect decode_conversion(Decoder& d) {
  if (d.name() == "mov") return move(d);
  if (d.name() == "cvt") return convert(d);
  if (d.name() == "setp") return compare(d);
  if (d.name() == "selp") return d.over_lanes([](Bits a, Bits b, Bits c) { return (c & 1) != 0 ? a : b; });
  return {};
}

}  // namespace hone::ptx
