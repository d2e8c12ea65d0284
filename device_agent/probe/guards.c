/* Maps memory between two inaccessible guard regions. */
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"

char* probe_map(size_t bytes) {
  char* mapping = map_pages(bytes + 2 * PROBE_GUARD_BYTES, 0);
  if (mapping == NULL) return NULL;
  char* usable = mapping + PROBE_GUARD_BYTES;
  if (syscall(CALL_MPROTECT, usable, bytes, (long)(MAY_READ | MAY_WRITE)) == 0) return usable;
  probe_unmap(usable, bytes);
  return NULL;
}

void probe_seal(char* address, size_t bytes) { syscall(CALL_MPROTECT, address, bytes, (long)MAY_READ); }

void probe_unmap(char* address, size_t bytes) {
  syscall(CALL_MUNMAP, address - PROBE_GUARD_BYTES, bytes + 2 * PROBE_GUARD_BYTES);
}
