/* The probe under qemu-aarch64, whose clock counts instructions. Libraries that it loads see that clock too.
 */
#include "device_agent/probe/arm64/start.h"
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"
#include "runtime/linux.h"

int clock_gettime(int clock, TimeSpec* time) {
  (void)clock;
  *time = (TimeSpec){0, 0};
  if (syscall(CALL_PREAD, (long)PROBE_COUNTER_DESCRIPTOR, &time->nanoseconds, 8L, 8 * syscall(CALL_GETTID)) !=
      8)
    probe_die("the emulator does not count instructions\n");
  return 0;
}

void probe_main(const long* stack) {
  (void)stack;
  probe_traits = PROBE_HAS_GUARDS | PROBE_COUNTS;
  probe_serve(probe_obey);
}
