/* A kernel that runs repeatedly finds its inputs in every core's cache, and its output already owned by the
 * core that writes it. In a model, other kernels write those inputs and read that output, so cache lines must
 * move between cores. These stand-ins recreate that traffic. Most kernels give thread p the p-th contiguous
 * slice of a tensor, so the stand-ins do too.
 *
 * A GEMM that splits its rows between two threads then pays nothing. One that splits its columns pays to
 * fetch half of its input from the other core, and for the half of its output that the next kernel must
 * fetch. */
#include "device_agent/probe/neighbours.h"

#include <stdbool.h>

#include "runtime/system.h"

enum { LINE_BYTES = 64, BYTES_FOR_A_PART = 32 << 10 };

static void touch(const ProbeStretch* stretch, bool writes, int64_t part, int64_t parts) {
  const int64_t lines = (int64_t)(stretch->bytes + LINE_BYTES - 1) / LINE_BYTES;
  const int64_t worthwhile = 1 + (int64_t)stretch->bytes / BYTES_FOR_A_PART;
  const int64_t sharers = worthwhile < parts ? worthwhile : parts;
  if (part >= sharers) return;
  volatile char* bytes = (char*)(uintptr_t)stretch->address;
  const int64_t end = lines * (part + 1) / sharers;
  for (int64_t line = lines * part / sharers; line < end; ++line) {
    const char value = bytes[line * LINE_BYTES];
    if (writes) bytes[line * LINE_BYTES] = value;
  }
}

static int32_t write_inputs(void* const* operands, const int64_t* dims, void* shared, void* local,
                            int64_t part, int64_t parts) {
  (void)dims, (void)shared, (void)local;
  const ProbeActivations* activations = operands[0];
  for (uint64_t k = 0; k < activations->input_count; ++k) touch(&activations->inputs[k], true, part, parts);
  return HONE_OK;
}

static int32_t read_output(void* const* operands, const int64_t* dims, void* shared, void* local,
                           int64_t part, int64_t parts) {
  (void)dims, (void)shared, (void)local;
  const ProbeActivations* activations = operands[0];
  touch(&activations->output, false, part, parts);
  return HONE_OK;
}

static int64_t time_phase(HonePool* pool, HonePhase phase, const ProbeActivations* activations) {
  const HoneKernel kernel = {.phases = &phase, .phase_count = 1, .max_parts = INT32_MAX};
  void* const operand = (void*)activations;
  char no_scratch = 0;
  const int64_t start = now_nanoseconds();
  hone_pool_run(pool, &kernel, &operand, NULL, &no_scratch, &no_scratch, 0);
  return now_nanoseconds() - start;
}

int64_t probe_produce(HonePool* pool, const ProbeActivations* activations) {
  return time_phase(pool, write_inputs, activations);
}

/* The second read finds every line in the right core's cache. Whatever the first read took beyond that is the
 * cost of moving lines, and is left in the timed kernel's time. */
int64_t probe_consume(HonePool* pool, const ProbeActivations* activations) {
  const int64_t first = time_phase(pool, read_output, activations);
  const int64_t second = time_phase(pool, read_output, activations);
  return second + (first < second ? first : second);
}
