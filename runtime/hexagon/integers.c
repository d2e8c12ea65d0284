/* The routines that LLVM calls on Hexagon for division, memcpy and memset. They are here because Hexagon's
 * compiler runtime comes only with the SDK. The divisor is never 0. */
#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(readability-identifier-naming) */

/* Shift-and-subtract division, with one step for each bit that the quotient can have. */
#define DIVISIONS(size, Unsigned, Signed, leading_zeros)                                                     \
  Unsigned __hexagon_udiv##size##3(Unsigned a, Unsigned b) {                                                 \
    Unsigned quotient = 0;                                                                                   \
    for (int bit = a < b ? -1 : leading_zeros(b) - leading_zeros(a); bit >= 0; --bit) {                      \
      quotient = 2 * quotient + (a >= b << bit);                                                             \
      a = a >= b << bit ? a - (b << bit) : a;                                                                \
    }                                                                                                        \
    return quotient;                                                                                         \
  }                                                                                                          \
  Unsigned __hexagon_umod##size##3(Unsigned a, Unsigned b) { return a - __hexagon_udiv##size##3(a, b) * b; } \
  Signed __hexagon_div##size##3(Signed a, Signed b) {                                                        \
    const Unsigned quotient = __hexagon_udiv##size##3(a < 0 ? 0 - (Unsigned)a : (Unsigned)a,                 \
                                                      b < 0 ? 0 - (Unsigned)b : (Unsigned)b);                \
    return (Signed)((a < 0) == (b < 0) ? quotient : 0 - quotient);                                           \
  }                                                                                                          \
  Signed __hexagon_mod##size##3(Signed a, Signed b) {                                                        \
    return (Signed)((Unsigned)a - (Unsigned)__hexagon_div##size##3(a, b) * (Unsigned)b);                     \
  }

DIVISIONS(si, uint32_t, int32_t, __builtin_clz)
DIVISIONS(di, uint64_t, int64_t, __builtin_clzll)

typedef uint64_t __attribute__((may_alias)) Eight;

void* memcpy(void* to, const void* from, size_t bytes) {
  size_t done = 0;
  if (((uintptr_t)to | (uintptr_t)from) % 8 == 0) {
    for (; done + 8 <= bytes; done += 8) ((Eight*)to)[done / 8] = ((const Eight*)from)[done / 8];
  }
  for (; done < bytes; ++done) ((char*)to)[done] = ((const char*)from)[done];
  return to;
}

void* __hexagon_memcpy_likely_aligned_min32bytes_mult8bytes(void* to, const void* from, size_t bytes) {
  return memcpy(to, from, bytes);
}

void* memset(void* to, int value, size_t bytes) {
  size_t done = 0;
  if ((uintptr_t)to % 8 == 0) {
    for (; done + 8 <= bytes; done += 8) ((Eight*)to)[done / 8] = (uint8_t)value * 0x0101010101010101u;
  }
  for (; done < bytes; ++done) ((char*)to)[done] = (char)value;
  return to;
}

/* NOLINTEND(readability-identifier-naming) */
