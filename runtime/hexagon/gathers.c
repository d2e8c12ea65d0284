/* A vector's lanes at addresses of their own, which HVX cannot reach outside its tightly coupled memory. The
 * arrays are aligned to 8 bytes. */
#include <stdint.h>

#define GATHER_AND_SCATTER(bits)                                                                         \
  void hone_gather_##bits(uint##bits##_t* restrict lanes, uint##bits##_t* const* restrict places, int count) { \
    lanes = __builtin_assume_aligned(lanes, 8);                                                          \
    places = __builtin_assume_aligned(places, 8);                                                        \
    _Pragma("unroll 8") for (int lane = 0; lane < count; ++lane) lanes[lane] = *places[lane];            \
  }                                                                                                      \
  void hone_scatter_##bits(const uint##bits##_t* restrict lanes, uint##bits##_t* const* restrict places, \
                           int count) {                                                                  \
    for (int lane = 0; lane < count; ++lane) *places[lane] = lanes[lane];                                \
  }

GATHER_AND_SCATTER(8)
GATHER_AND_SCATTER(16)
GATHER_AND_SCATTER(32)
GATHER_AND_SCATTER(64)
