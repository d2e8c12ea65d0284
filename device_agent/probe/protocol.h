/* The probe is the part of the runner that must be on the device: it allocates memory, loads code and calls
 * it. It runs in the runner's own process, under an emulator, on a phone, or on a phone's DSP. For a GPU,
 * gpu_probe.h implements the same commands.
 *
 * On a stream, a ProbeCommand and its `in` bytes are answered by a ProbeReply and its `out` bytes. To time a
 * candidate, for example, the runner sends MAP and FILL for each operand, LOAD and SYMBOL to find the kernel,
 * RUN, and READ to fetch the output. SEAL makes a mapping read-only. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum ProbeOperation {
  /* Arguments                               in        out       value */
  PROBE_DESCRIBE, /*                                            a set of ProbeTrait */
  PROBE_FEATURES, /*                                            a set of HoneCpuFeature, or a DSP's version */
  PROBE_MAP,      /* bytes                                      an address between two guards, or 0 */
  PROBE_SEAL,     /* address, bytes */
  PROBE_UNMAP,    /* address, bytes */
  PROBE_ARENA,    /* bytes                                      the only arena's new address, or 0 */
  PROBE_FILL,     /* address, bytes         pattern */
  PROBE_READ,     /* address                          bytes */
  PROBE_HOLDS,    /* address, bytes, byte                       whether every byte is that one */
  PROBE_LOAD,     /* address, bytes                   error     a handle, or 0 */
  PROBE_LOAD_FILE, /*                        path      error     a handle, or 0 */
  PROBE_SYMBOL,    /* handle                 name                an address, or 0 */
  PROBE_UNLOAD,    /* handle */
  PROBE_THREADS,   /* count                                      whether they have started */
  PROBE_CALL,      /* function, five words                       what it returns */
  PROBE_RUN,       /* kernel, dims, shared,  tables              a HoneStatus
                      local, table's bytes,  of operands,
                      in_turns,              taken in turn
                      ProbeActivations or 0 */
};

enum ProbeTrait {
  PROBE_HAS_GUARDS = 1, /* Touching a guard faults, and so does a write to sealed memory. */
  PROBE_COUNTS = 2,     /* The clock counts the calling thread's packets or instructions. */
  PROBE_IS_HEXAGON = 4,
};

/* A guard's size is a multiple of every page size, and more than most tensors' rows. A mapping's size is a
 * multiple of a guard's. */
enum { PROBE_GUARD_BYTES = 64 << 10, PROBE_MOST_BYTES = 1 << 20, PROBE_ERROR_BYTES = 400 };

/* A DSP answers PROBE_FEATURES with its version, plus its number of vector units shifted left by this. */
enum { PROBE_UNITS_SHIFT = 8 };

#define PROBE_NO_ROOM "the device has no room for its code"

typedef struct ProbeCommand {
  uint32_t operation;
  uint32_t in_bytes;
  uint32_t out_bytes;
  uint32_t warm_ups; /* Untimed repetitions of a PROBE_CALL or a PROBE_RUN. */
  uint64_t times;
  uint64_t arguments[7];
} ProbeCommand;

typedef struct ProbeStretch {
  uint64_t address;
  uint64_t bytes;
} ProbeStretch;

enum { PROBE_MOST_INPUTS = 16 };

/* Memory that a kernel's neighbours in a model would write before each of its runs, and read afterwards. */
typedef struct ProbeActivations {
  ProbeStretch output;
  uint64_t input_count;
  ProbeStretch inputs[PROBE_MOST_INPUTS];
} ProbeActivations;

typedef struct ProbeReply {
  /* If not 0, this signal is killing the probe, `value` is the fault address, and no bytes follow. */
  uint64_t signal;
  uint64_t value;
  /* Nanoseconds. Hexagon's emulator gives 1,000 for each packet, and Arm's 1 for each instruction. */
  uint64_t elapsed;
} ProbeReply;

/* How a thread under qemu-aarch64 reads its instruction count: it calls pread on this descriptor, and
 * counter_plugin.c first writes the 8-byte count at the requested offset. */
enum { PROBE_COUNTER_DESCRIPTOR = 200 };

ProbeReply probe_obey(const ProbeCommand* command, const char* in, char* out);

#ifdef __cplusplus
}
#endif
