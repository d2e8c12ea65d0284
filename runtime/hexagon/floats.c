/* Software routines that LLVM calls on Hexagon for the float operations that v66 has no instruction for. Each
 * result is correctly rounded. */
#include <stdbool.h>
#include <stdint.h>

/* NOLINTBEGIN(readability-identifier-naming) */

typedef unsigned _BitInt(128) Wide;

/* The value digits * 2^exponent. The lowest bit is sticky: it is set if nonzero bits were shifted out. */
typedef struct Exact {
  bool negative;
  int exponent;
  Wide digits;
} Exact;

static uint64_t bits_of(double value) { return __builtin_bit_cast(uint64_t, value); }
static double from_bits(uint64_t bits) { return __builtin_bit_cast(double, bits); }
static bool is_negative(double value) { return bits_of(value) >> 63; }
static bool is_ordinary(double value) { return value != 0 && __builtin_isfinite(value); }

static int length_of(Wide digits) {
  const uint64_t high = (uint64_t)(digits >> 64);
  return high != 0 ? 128 - __builtin_clzll(high) : digits != 0 ? 64 - __builtin_clzll((uint64_t)digits) : 0;
}

static Exact with_exponent(Exact x, int exponent) {
  const int drop = exponent - x.exponent;
  const Wide kept = drop <= 0 ? x.digits << -drop : drop < 128 ? x.digits >> drop : 0;
  const bool lost = drop > 0 && (drop >= 128 ? x.digits != 0 : kept << drop != x.digits);
  return (Exact){x.negative, exponent, kept | lost};
}

static Exact with_length(Exact x, int length) {
  return with_exponent(x, x.exponent + length_of(x.digits) - length);
}

/* Normalises the significand to 53 bits, even for a denormal. */
static Exact unpack(double value) {
  const int field = (int)(bits_of(value) >> 52 & 0x7ff);
  const uint64_t digits = (bits_of(value) & (((uint64_t)1 << 52) - 1)) | (uint64_t)(field != 0) << 52;
  return with_length((Exact){is_negative(value), (field != 0 ? field : 1) - 1075, digits}, 53);
}

/* Rounds to the nearest number, ties to even, of the IEEE format with these field widths, and returns its
 * bits. */
static uint64_t pack(Exact x, int fraction_bits, int exponent_bits) {
  const int top_field = (1 << exponent_bits) - 1;
  const int least = 1 - top_field / 2 - fraction_bits;
  const int wanted = x.exponent + length_of(x.digits) - 1 - fraction_bits;
  const int unit = wanted > least ? wanted : least;
  const uint64_t quarters = (uint64_t)with_exponent(x, unit - 2).digits;
  const uint64_t rounded = (quarters + 1 + (quarters >> 2 & 1)) >> 2;
  const uint64_t magnitude = unit - least + 1 >= top_field
                                 ? (uint64_t)top_field << fraction_bits
                                 : ((uint64_t)(unit - least) << fraction_bits) + rounded;
  return (uint64_t)x.negative << (fraction_bits + exponent_bits) | magnitude;
}

static double nearest(Exact x) { return from_bits(pack(x, 52, 11)); }

/* Replaces a finite, nonzero value by 1 or -1. That gives the same product or quotient with a zero, an
 * infinity or a NaN. */
static float stand_in(double value) {
  return is_ordinary(value) ? is_negative(value) ? -1.0F : 1.0F : (float)value;
}

double fma(double a, double b, double c) {
  if (!is_ordinary(a) || !is_ordinary(b)) return (double)(stand_in(a) * stand_in(b)) + c;
  if (!__builtin_isfinite(c)) return c;
  const Exact x = unpack(a);
  const Exact y = unpack(b);
  Exact large =
      with_length((Exact){x.negative != y.negative, x.exponent + y.exponent, x.digits * y.digits}, 126);
  if (c == 0) return nearest(large);
  Exact small = with_length(unpack(c), 126);
  if (small.exponent > large.exponent || (small.exponent == large.exponent && small.digits > large.digits)) {
    const Exact product = large;
    large = small;
    small = product;
  }
  const Wide other = with_exponent(small, large.exponent).digits;
  large.digits = large.negative == small.negative ? large.digits + other : large.digits - other;
  return large.digits == 0 ? 0 : nearest(large);
}

double __hexagon_muldf3(double a, double b) { return fma(a, b, -0.0); }

double __hexagon_divdf3(double a, double b) {
  if (!is_ordinary(a) || !is_ordinary(b)) return stand_in(a) / stand_in(b);
  const Exact x = unpack(a);
  const Exact y = unpack(b);
  const uint64_t divisor = (uint64_t)y.digits;
  uint64_t rest = (uint64_t)x.digits;
  uint64_t quotient = 0;
  for (int bit = 0; bit < 60; ++bit) {
    quotient = 2 * quotient + (rest >= divisor);
    rest = 2 * (rest >= divisor ? rest - divisor : rest);
  }
  return nearest((Exact){x.negative != y.negative, x.exponent - y.exponent - 59, quotient | (rest != 0)});
}

double __hexagon_sqrtdf2(double a) {
  if (a < 0) return __builtin_nan("");
  if (!is_ordinary(a)) return a;
  const Exact x = unpack(a);
  const Exact even = with_exponent(x, (x.exponent - 60) & -2);
  uint64_t root = 0;
  for (uint64_t bit = (uint64_t)1 << 57; bit != 0; bit >>= 1) {
    if ((Wide)(root | bit) * (root | bit) <= even.digits) root |= bit;
  }
  return nearest((Exact){false, even.exponent / 2, root | ((Wide)root * root != even.digits)});
}

float __hexagon_sqrtf(float a) { return (float)__hexagon_sqrtdf2(a); }
double sqrt(double a) { return __hexagon_sqrtdf2(a); }

/* Adding `whole` leaves no bits for a fraction, so adding and subtracting it rounds to an integer. */
#define ROUNDINGS(suffix, Float, whole)                                                  \
  Float roundeven##suffix(Float a) {                                                     \
    const Float size = __builtin_fabs##suffix(a);                                        \
    return size < (whole) ? __builtin_copysign##suffix(size + (whole) - (whole), a) : a; \
  }                                                                                      \
  Float floor##suffix(Float a) {                                                         \
    const Float near = roundeven##suffix(a);                                             \
    return near > a ? near - 1 : near;                                                   \
  }                                                                                      \
  Float ceil##suffix(Float a) { return -floor##suffix(-a); }

ROUNDINGS(f, float, 0x1p23F)
ROUNDINGS(, double, 0x1p52)

uint16_t __truncsfhf2(float a) {
  if (is_ordinary(a)) return (uint16_t)pack(unpack(a), 10, 5);
  return __builtin_isnan(a) ? 0x7e00 : (is_negative(a) ? 0x8000 : 0) | (a == 0 ? 0 : 0x7c00);
}

/* LLVM passes a float16 with whatever was in the upper half of its register, such as the next lane. */
float __extendhfsf2(uint32_t bits) {
  const uint32_t shifted = (bits & 0x7fff) << 13;
  const float size = (bits & 0x7c00) == 0x7c00 ? __builtin_bit_cast(float, shifted | 0x7f800000)
                                               : __builtin_bit_cast(float, shifted) * 0x1p112F;
  return bits & 0x8000 ? -size : size;
}

/* NOLINTEND(readability-identifier-naming) */
