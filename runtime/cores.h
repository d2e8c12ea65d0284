/* Tells big cores from little ones. The agent and Android libraries share this rule, so that a library runs
 * on the cores that it was tuned on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum HoneCoreKind { HONE_BIG_CORES, HONE_LITTLE_CORES };

/* From /sys/devices/system/cpu. A field is 0 if Linux does not report it. */
typedef struct HoneCore {
  int64_t kilohertz; /* cpufreq/cpuinfo_max_freq */
  int64_t capacity;  /* cpu_capacity */
} HoneCore;

/* The little cores are those with the lowest maximum frequency, and the big cores are the others. But the
 * slowest cores also count as big if their capacity is near the strongest core's, as in a Snapdragon 8 Elite,
 * which has no efficiency cores. If all cores have the same frequency, none is little. */
bool hone_is_core_of_kind(const HoneCore* cores, int64_t count, int64_t core, int64_t kind);

#ifdef __cplusplus
}
#endif
