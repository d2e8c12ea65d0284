// Instructions on integers, bits and predicates.
#include <algorithm>

#include "gpu_emulator/decoder.h"

namespace hone::ptx {
namespace {

using Bits = uint64_t;

Bits low_bits(Bits count) { return count >= 64 ? ~Bits{0} : (Bits{1} << count) - 1; }

__int128 widened(Format f, Bits value) {
  return f.is_signed() ? __int128{static_cast<int64_t>(f.clean(value))} : __int128{f.clean(value)};
}

Effect multiply(Decoder& d, Format f) {
  const Bits addend = d.name() == "mad" ? ~Bits{0} : 0;
  if (d.take("lo")) return d.lanewise([=](Bits a, Bits b, Bits c) { return a * b + (c & addend); });
  if (d.take("wide"))
    return d.lanewise([=](Bits a, Bits b, Bits c) { return f.clean(a) * f.clean(b) + (c & addend); });
  if (!d.take("hi")) return {};
  return d.lanewise([=](Bits a, Bits b, Bits c) {
    return static_cast<Bits>(static_cast<unsigned __int128>(widened(f, a)) * widened(f, b) >> f.bits) +
           (c & addend);
  });
}

// Inactive lanes are computed too, on arbitrary values, so a zero divisor must not trap.
Effect divide(Decoder& d, Format f) {
  return d.lanewise([f, wants_rest = d.name() == "rem"](Bits a, Bits b, Bits) {
    if (f.clean(b) == 0) return ~Bits{0};
    return static_cast<Bits>(wants_rest ? widened(f, a) % widened(f, b) : widened(f, a) / widened(f, b));
  });
}

Effect shift(Decoder& d, Format f) {
  if (d.name() == "shl") {
    return d.lanewise([](Bits a, Bits b, Bits) { return static_cast<uint32_t>(b) > 63 ? 0 : a << (b & 63); });
  }
  return d.lanewise(
      [=](Bits a, Bits b, Bits) { return static_cast<Bits>(widened(f, a) >> std::min<uint32_t>(b, 64)); });
}

Effect funnel_shift(Decoder& d) {
  const bool is_left = d.take("l");
  const bool wraps = d.take("wrap");
  d.take("r");
  d.take("clamp");
  return d.lanewise([=](Bits a, Bits b, Bits c) {
    const Bits both = b << 32 | static_cast<uint32_t>(a);
    const uint32_t count = wraps ? c & 31 : std::min<uint32_t>(c, 32);
    return is_left ? both << count >> 32 : both >> count;
  });
}

Bits permute_bytes(Bits a, Bits b, Bits choices) {
  const Bits both = b << 32 | static_cast<uint32_t>(a);
  Bits result = 0;
  for (int place = 0; place < 4; ++place, choices >>= 4) {
    const auto byte = static_cast<int8_t>(both >> 8 * (choices & 7));
    result |= Bits{static_cast<uint8_t>((choices & 8) != 0 ? byte >> 7 : byte)} << 8 * place;
  }
  return result;
}

Effect extract_field(Decoder& d, Format f) {
  return d.lanewise([=](Bits a, Bits start, Bits length) {
    const auto field = static_cast<Bits>(widened(f, a) >> std::min<Bits>(start & 255, 64));
    const auto bits = static_cast<int>(std::min<Bits>(length & 255, 64));
    return bits == 0 ? 0 : Format{f.kind, bits}.clean(field);
  });
}

Effect insert_field(Decoder& d) {
  return d.lanewise([kept = low_bits(bits_of_number(d.operands().at(4).at(0)))](Bits a, Bits b, Bits start) {
    return (b & ~(kept << (start & 63))) | (a & kept) << (start & 63);
  });
}

Effect dot_of_bytes(Decoder& d) {
  return d.lanewise(
      [left = Format{d.format().kind, 8}, right = Format{d.formats().at(1).kind, 8}](Bits a, Bits b, Bits c) {
        for (int low = 0; low < 32; low += 8) c += left.clean(a >> low) * right.clean(b >> low);
        return c;
      });
}

}  // namespace

Effect decode_integer(Decoder& d) {
  if (d.formats().empty() || d.format().kind == 'f') return {};
  const Format f = d.format();
  const std::string& name = d.name();
  if (name == "add") return d.lanewise([](Bits a, Bits b, Bits) { return a + b; });
  if (name == "sub") return d.lanewise([](Bits a, Bits b, Bits) { return a - b; });
  if (name == "neg") return d.lanewise([](Bits a, Bits, Bits) { return -a; });
  if (name == "and") return d.lanewise([](Bits a, Bits b, Bits) { return a & b; });
  if (name == "or") return d.lanewise([](Bits a, Bits b, Bits) { return a | b; });
  if (name == "xor") return d.lanewise([](Bits a, Bits b, Bits) { return a ^ b; });
  if (name == "not") return d.lanewise([](Bits a, Bits, Bits) { return ~a; });
  if (name == "abs") return d.lanewise([=](Bits a, Bits, Bits) { return widened(f, a) < 0 ? -a : a; });
  if (name == "min" || name == "max") {
    return d.lanewise([f, is_min = name == "min", floors = d.take("relu")](Bits a, Bits b, Bits) {
      const Bits chosen = (widened(f, a) < widened(f, b)) == is_min ? a : b;
      return floors && widened(f, chosen) < 0 ? 0 : chosen;
    });
  }
  if (name == "mul" || name == "mad") return multiply(d, f);
  if (name == "div" || name == "rem") return divide(d, f);
  if (name == "shl" || name == "shr") return shift(d, f);
  if (name == "shf") return funnel_shift(d);
  if (name == "prmt") return d.lanewise(permute_bytes);
  if (name == "bfe") return extract_field(d, f);
  if (name == "bfi") return insert_field(d);
  if (name == "dp4a") return dot_of_bytes(d);
  return {};
}

}  // namespace hone::ptx
