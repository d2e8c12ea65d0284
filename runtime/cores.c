#include "runtime/cores.h"

enum { LEAST_PERCENT_OF_A_BIG_CORE = 70 };

bool hone_is_core_of_kind(const HoneCore* cores, int64_t count, int64_t core, int64_t kind) {
  const HoneCore own = cores[core];
  if (own.kilohertz == 0) return false;
  bool is_slowest = true;
  bool is_fastest = true;
  int64_t strongest = 0;
  for (const HoneCore* other = cores; other != cores + count; ++other) {
    is_slowest = is_slowest && (other->kilohertz == 0 || other->kilohertz >= own.kilohertz);
    is_fastest = is_fastest && other->kilohertz <= own.kilohertz;
    strongest = other->capacity > strongest ? other->capacity : strongest;
  }
  if (kind == HONE_LITTLE_CORES) return is_slowest && !is_fastest;
  const bool is_strong =
      own.capacity < strongest && 100 * own.capacity >= LEAST_PERCENT_OF_A_BIG_CORE * strongest;
  return !is_slowest || is_fastest || is_strong;
}
