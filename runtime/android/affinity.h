/* Keeps an Android library's work on the kind of core that it was tuned on. One bit stands for each core. */
#pragma once

#include <stdint.h>

#if defined(__ANDROID__)
/* The cores of this HoneCoreKind, or 0 if the system does not tell them apart. */
uint64_t hone_find_cores(int64_t kind);

/* Confines the calling thread, and those that it then starts, to these cores among its own. It gives what to
 * restore, and does nothing if that would leave fewer cores than `threads`. */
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
