/* The probe on a phone: `hone-probe FOLDER CORES`. CORES has a 1 or a 0 for each core, starting at core 0. If
 * CORES is `dsp`, commands are relayed to the probe's FastRPC skeleton, which must be on
 * ADSP_LIBRARY_PATH. */
#include "device_agent/probe/arm64/start.h"
#include "device_agent/probe/platform.h"
#include "device_agent/probe/system_calls.h"
#include "runtime/arm64/dsp.h"
#include "runtime/kernel_abi.h"

enum { SIGABRT = 6 };

static HoneDsp dsp;

static void open_dsp(void) {
  const int status = hone_dsp_open(
      &dsp, "file:///libhone_probe_skel.so?hone_probe_skel_handle_invoke&_modver=1.0&_dom=cdsp", 0);
  if (status == HONE_OK) return;
  char text[PROBE_ERROR_BYTES];
  const char* end = text + sizeof(text);
  char* next = append(text, end, "the phone's DSP cannot be used; tune for its CPU, with no --target. ");
  if (status == HONE_NO_FASTRPC) {
    const char* reason = dlerror(); /* NOLINT(concurrency-mt-unsafe) */
    append(append(next, end, "It has no libcdsprpc.so that loads: "), end,
           reason != NULL ? reason : "it is too old");
  } else {
    next = append(next, end,
                  "It is restarting, or refuses unsigned code, as all before the Snapdragon 855 do. "
                  "FastRPC's error is ");
    append_number(next, end, dsp.refusal);
  }
  probe_die(text);
}

/* A fault kills the process on the DSP, and the call fails with no fault address. It is reported as
 * SIGABRT. */
static ProbeReply relay(const ProbeCommand* command, const char* in, char* out) {
  if (command->operation == PROBE_FEATURES)
    return (ProbeReply){.value = hone_dsp_version(&dsp) | hone_dsp_vector_units(&dsp) << PROBE_UNITS_SHIFT};
  ProbeReply reply;
  FastRpcArgument arguments[] = {{.buffer = {(void*)command, sizeof(*command)}},
                                 {.buffer = {(void*)in, command->in_bytes}},
                                 {.buffer = {&reply, sizeof(reply)}},
                                 {.buffer = {out, command->out_bytes}}};
  if (dsp.invoke(dsp.handle, fastrpc_scalars(FASTRPC_FIRST_METHOD, 2, 2), arguments) == 0) return reply;
  return (ProbeReply){.signal = SIGABRT};
}

static void pin(const char* cores) {
  uint64_t mask = 0;
  for (int core = 0; core < 64 && cores[core] != 0; ++core) mask |= (uint64_t)(cores[core] == '1') << core;
  if (syscall(CALL_SETAFFINITY, 0L, sizeof(mask), &mask) != 0)
    probe_die("the phone does not let the probe use those cores; try the others, with --cores\n");
}

void probe_main(const long* stack) {
  if (stack[0] != 3) probe_die("hone-probe is started by hone-agent\n");
  const char* const* arguments = (const char* const*)(stack + 1);
  if (are_equal(arguments[2], "dsp")) {
    open_dsp();
    probe_serve(relay);
  }
  pin(arguments[2]);
  probe_folder = arguments[1];
  probe_traits = PROBE_HAS_GUARDS;
  probe_serve(probe_obey);
}
