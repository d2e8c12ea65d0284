/* Pins an Android library's threads to the kind of core that it was tuned on. Sets of cores are bit masks. */
#pragma once

#include <stdint.h>

#if defined(__ANDROID__)
/* The cores of this HoneCoreKind, or 0 if the device does not have cores of both kinds. */
uint64_t hone_find_cores(int64_t kind);

/* Restricts the calling thread, and the threads that it then starts, to those of `cores` that it may already
 * use. Does nothing if that would leave fewer cores than `threads`. Returns the mask to pass to
 * hone_restore_cores. */
uint64_t hone_keep_to_cores(uint64_t cores, int64_t threads);
void hone_restore_cores(uint64_t previous);
#else
/* Elsewhere, whoever starts a program chooses its cores. */
static inline uint64_t hone_find_cores(int64_t kind) { return (void)kind, 0; }
static inline uint64_t hone_keep_to_cores(uint64_t cores, int64_t threads) {
  return (void)cores, (void)threads, 0;
}
static inline void hone_restore_cores(uint64_t previous) { (void)previous; }
#endif
