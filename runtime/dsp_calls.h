/* The calls from a library's stub to its skeleton. Each has one buffer that goes in and one that comes out.
 *
 *           In                                 Out
 *   start   the number of threads, the manifest   the outcome
 *   run     the request, the dims, the inputs     the outcome, each step's time, all the dims, the outputs
 *
 * Numbers are int64_t. Each tensor starts at a multiple of HONE_ALIGNMENT. */
#pragma once

#include "runtime/fastrpc.h"
#include "runtime/model.h"

enum { DSP_START = FASTRPC_FIRST_METHOD, DSP_RUN };

typedef struct DspRequest {
  int64_t is_timed;
  int64_t resets; /* `resets`, `seed` and `positions` are copied from the SessionHead. */
  uint64_t seed;
  int64_t positions;
  int64_t dims[];
} DspRequest;

typedef struct DspOutcome {
  int32_t status;
  int32_t fault; /* As in a SessionHead. */
} DspOutcome;

typedef struct RunLayout {
  int64_t in_bytes;
  int64_t out_bytes;
} RunLayout;

static inline int64_t port_count(void) { return hone_model()->input_count + hone_model()->output_count; }

/* Computes the size of each input and output (each "port"), and its offset in the in or the out buffer. */
static inline RunLayout lay_out_run(const int64_t* dims, int64_t* sizes, int64_t* places) {
  void* const operand = sizes;
  hone_model()->port_bytes(&operand, dims, NULL, NULL, 0, 1);
  RunLayout layout = {(int64_t)sizeof(DspRequest) + 8 * hone_model()->dim_count,
                      8 * (1 + hone_model()->step_count + hone_all_dims())};
  for (int64_t port = 0; port < port_count(); ++port) {
    int64_t* end = port < hone_model()->input_count ? &layout.in_bytes : &layout.out_bytes;
    places[port] = hone_aligned(*end);
    *end = places[port] + sizes[port];
  }
  return layout;
}

/* Includes the terminating NUL. */
static inline int64_t manifest_bytes(void) {
  int64_t bytes = 1;
  while (hone_model()->manifest[bytes - 1] != 0) ++bytes;
  return bytes;
}
