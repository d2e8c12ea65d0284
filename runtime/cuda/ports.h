/* Copies a run's inputs to the GPU, and its outputs back. A "port" is an input or an output.
 *
 * A copy to or from pageable memory blocks the calling thread. So ports are staged through one pinned buffer,
 * whose copies run asynchronously in the stream. A port that does not fit there is copied directly: the
 * driver pipelines the pieces of a large copy itself. */
#pragma once

#include "runtime/cuda/driver.h"

enum { HONE_MOST_PINNED_BYTES = 8 << 20 };

typedef struct HonePorts {
  int64_t input_count;
  int64_t count;
  uint64_t* places; /* Device addresses: the inputs', and then the outputs'. */
  int64_t* bytes;   /* Each port's size in this run. */
  char* pinned;
  int64_t pinned_bytes;
} HonePorts;

/* These enqueue the copies, and return a CUresult. */
int hone_upload_inputs(const HoneCuda* cuda, const HonePorts* ports, const void* const* inputs, void* stream);
int hone_download_outputs(const HoneCuda* cuda, const HonePorts* ports, void* const* outputs, void* stream);

/* Copies the outputs from the pinned buffer to the caller's. The stream must have been synchronised. */
void hone_deliver_outputs(const HonePorts* ports, void* const* outputs);
