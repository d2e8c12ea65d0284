/* Big and little cores, for an agent that times on them and for the library that it tuned. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum HoneCoreKind { HONE_BIG_CORES, HONE_LITTLE_CORES };

/* As Linux gives them in /sys/devices/system/cpu. Each is 0 where it does not. */
typedef struct HoneCore {
  int64_t kilohertz; /* cpufreq/cpuinfo_max_freq */
  int64_t capacity;  /* cpu_capacity */
} HoneCore;

/* The little cores are those of the lowest top speed, and the big ones are the others. But the slowest are
 * big too where they come near the strongest in capacity, as in a Snapdragon 8 Elite, which has no small
 * design. Where all have one speed, none is little. */
bool hone_is_core_of_kind(const HoneCore* cores, int64_t count, int64_t core, int64_t kind);

#ifdef __cplusplus
}
#endif
