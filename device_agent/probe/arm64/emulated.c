/* The probe under qemu-aarch64. It overrides clock_gettime, for itself and the libraries that it loads, with
 * a count of instructions from counter_plugin.c. Without that plug-in the system's clock is used, and the
 * host reports no costs. */
#include "device_agent/probe/arm64/start.h"
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"
#include "runtime/linux.h"

int clock_gettime(int clock, TimeSpec* time) {
  *time = (TimeSpec){0, 0};
  const long place = 8 * syscall(CALL_GETTID);
  const long bytes = syscall(CALL_PREAD, (long)PROBE_COUNTER_DESCRIPTOR, &time->nanoseconds, 8L, place);
  if (bytes == -1) return (int)syscall(CALL_CLOCK_GETTIME, (long)clock, time);
  if (bytes != 8) probe_die("the emulator does not count instructions\n");
  return 0;
}

void probe_main(const long* stack) {
  (void)stack;
  probe_traits = PROBE_HAS_GUARDS | PROBE_COUNTS;
  probe_serve(probe_obey);
}
