/* The probe is the part of the runner that must be on the device: it holds memory, loads code and calls it.
 * It runs in the runner's own process, under an emulator, on a phone, or on a phone's DSP. For a GPU,
 * gpu_probe.h obeys the same commands.
 *
 * On a stream, a ProbeCommand and its `in` bytes are answered by a ProbeReply and its `out` bytes. */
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
  PROBE_HAS_GUARDS = 1, /* They fault, and so does a write to what is sealed. */
  PROBE_COUNTS = 2,     /* Its clock counts the calling thread's packets or instructions. */
  PROBE_IS_HEXAGON = 4,
};

/* A guard is a multiple of every page size, and longer than most rows. Mappings are multiples of it. */
enum { PROBE_GUARD_BYTES = 64 << 10, PROBE_MOST_BYTES = 1 << 20, PROBE_ERROR_BYTES = 400 };

/* In a DSP's features, the count of its vector units lies so many bits above its version. */
enum { PROBE_UNITS_SHIFT = 8 };

#define PROBE_NO_ROOM "the device has no room for its code"

typedef struct ProbeCommand {
  uint32_t operation;
  uint32_t in_bytes;
  uint32_t out_bytes;
  uint32_t warm_ups; /* Of a call or a run, before the clock starts. */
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
  uint64_t signal; /* If not 0, the probe dies of it, `value` is the address at fault, and no bytes follow. */
  uint64_t value;
  uint64_t elapsed; /* Nanoseconds. A Hexagon's emulator gives 1,000 for each packet, and Arm's 1 for each
                       instruction. */
} ProbeReply;

/* Before a thread reads 8 bytes from some place in this file, the emulator writes its count of instructions
 * there. */
enum { PROBE_COUNTER_DESCRIPTOR = 200 };

ProbeReply probe_obey(const ProbeCommand* command, const char* in, char* out);

#ifdef __cplusplus
}
#endif
