/* The probe on a phone's DSP. A process there cannot protect pages, so the guards are plain memory. */
#include "device_agent/probe/platform.h"
#include "runtime/fastrpc.h"
#include "runtime/hexagon/power.h"
#include "runtime/system.h"

char* probe_map(size_t bytes) {
  char* block = memalign(4096, bytes + 2 * PROBE_GUARD_BYTES);
  return block != NULL ? block + PROBE_GUARD_BYTES : NULL;
}

void probe_seal(char* address, size_t bytes) { (void)address, (void)bytes; }

void probe_unmap(char* address, size_t bytes) {
  (void)bytes;
  free(address - PROBE_GUARD_BYTES);
}

__attribute__((visibility("default"))) int hone_probe_skel_handle_invoke(uint64_t handle, uint32_t scalars,
                                                                         FastRpcArgument* arguments) {
  (void)handle;
  const uint32_t method = fastrpc_method(scalars);
  if (method == FASTRPC_OPEN) arguments[2].handle = 1;
  if (method < FASTRPC_FIRST_METHOD) {
    hone_vote_for_speed(&probe_traits, method == FASTRPC_OPEN);
    return 0;
  }
  if (scalars != fastrpc_scalars(FASTRPC_FIRST_METHOD, 2, 2) ||
      arguments[0].buffer.bytes != sizeof(ProbeCommand))
    return FASTRPC_BAD_PARAMETER;
  probe_traits = PROBE_IS_HEXAGON;
  *(ProbeReply*)arguments[2].buffer.data =
      probe_obey(arguments[0].buffer.data, arguments[1].buffer.data, arguments[3].buffer.data);
  return 0;
}
