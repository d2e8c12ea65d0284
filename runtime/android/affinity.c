#include "runtime/android/affinity.h"

#include "runtime/cores.h"
#include "runtime/system.h"

enum { CALL_OPEN = 56, CALL_CLOSE = 57, CALL_READ = 63, CALL_SET_AFFINITY = 122, CALL_GET_AFFINITY = 123 };
enum { CURRENT_FOLDER = -100, CLOSE_ON_EXEC = 02000000, MOST_CORES = 16 };

static char* append(char* end, const char* text) {
  while (*text != 0) *end++ = *text++;
  return end;
}

/* Reads the number in one of a core's sysfs files. Returns 0 if it cannot. */
static int64_t read_number(int core, const char* name) {
  char path[80];
  char* end = append(path, core < 10 ? "/sys/devices/system/cpu/cpu" : "/sys/devices/system/cpu/cpu1");
  *end++ = (char)('0' + core % 10);
  *append(end, name) = 0;
  const long file = syscall(CALL_OPEN, (long)CURRENT_FOLDER, path, (long)CLOSE_ON_EXEC);
  if (file < 0) return 0;
  char text[16];
  const long length = syscall(CALL_READ, file, text, sizeof(text));
  syscall(CALL_CLOSE, file);
  int64_t number = 0;
  for (long i = 0; i < length && text[i] >= '0' && text[i] <= '9'; ++i)
    number = 10 * number + (text[i] - '0');
  return number;
}

uint64_t hone_find_cores(int64_t kind) {
  HoneCore cores[MOST_CORES];
  for (int core = 0; core < MOST_CORES; ++core)
    cores[core] =
        (HoneCore){read_number(core, "/cpufreq/cpuinfo_max_freq"), read_number(core, "/cpu_capacity")};
  uint64_t chosen = 0;
  bool has_others = false;
  for (int core = 0; core < MOST_CORES; ++core) {
    const bool is_chosen = hone_is_core_of_kind(cores, MOST_CORES, core, kind);
    chosen |= (uint64_t)is_chosen << core;
    has_others = has_others || (!is_chosen && cores[core].kilohertz > 0);
  }
  return has_others ? chosen : 0;
}

uint64_t hone_keep_to_cores(uint64_t cores, int64_t threads) {
  uint64_t own = 0;
  if (cores == 0 || syscall(CALL_GET_AFFINITY, 0L, sizeof(own), &own) < 0) return 0;
  const uint64_t kept = own & cores;
  if (kept == own || __builtin_popcountll(kept) < threads) return 0;
  return syscall(CALL_SET_AFFINITY, 0L, sizeof(kept), &kept) == 0 ? own : 0;
}

void hone_restore_cores(uint64_t previous) {
  if (previous != 0) syscall(CALL_SET_AFFINITY, 0L, sizeof(previous), &previous);
}
