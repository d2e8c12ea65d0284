/* Scalar gathers and scatters, because HVX's own work only within VTCM, its tightly coupled memory. `lanes`
 * and `places` are aligned to 8 bytes. */
#include <stdint.h>

#define GATHER(bits, name)                                                                       \
  void name(uint##bits##_t* restrict lanes, uint##bits##_t* const* restrict places, int count) { \
    lanes = __builtin_assume_aligned(lanes, 8);                                                  \
    places = __builtin_assume_aligned(places, 8);                                                \
    _Pragma("unroll 8") for (int lane = 0; lane < count; ++lane) lanes[lane] = *places[lane];    \
  }

#define SCATTER(bits)                                                                                    \
  void hone_scatter_##bits(const uint##bits##_t* restrict lanes, uint##bits##_t* const* restrict places, \
                           int count) {                                                                  \
    for (int lane = 0; lane < count; ++lane) *places[lane] = lanes[lane];                                \
  }

GATHER(8, hone_gather_few)
GATHER(16, hone_gather_16)
GATHER(32, hone_gather_32)
SCATTER(8)
SCATTER(16)
SCATTER(32)

static inline uint32_t four_bytes(uint8_t* const* places) {
  return *places[0] | *places[1] << 8 | *places[2] << 16 | (uint32_t)*places[3] << 24;
}

/* A packet has at most two memory accesses, so bytes are stored eight at a time. */
void hone_gather_8(uint64_t* restrict lanes, uint8_t* const* restrict places, int count) {
  places = __builtin_assume_aligned(places, 8);
  if (count != 128) return hone_gather_few((uint8_t*)lanes, places, count);
#pragma unroll
  for (int k = 0; k < 16; ++k)
    lanes[k] = four_bytes(places + 8 * k) | (uint64_t)four_bytes(places + 8 * k + 4) << 32;
}
