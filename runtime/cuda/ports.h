/* Moves a run's inputs to the GPU, and its outputs back.
 *
 * A copy to or from ordinary memory holds the calling thread up. So the ports take turns at a buffer of
 * pinned memory, from which all copies run in the stream. One that finds no room there goes as it is: the
 * driver overlaps the pieces of a large copy itself. */
#pragma once

#include "runtime/cuda/driver.h"

enum { HONE_MOST_PINNED_BYTES = 8 << 20 };

typedef struct HonePorts {
  int64_t input_count;
  int64_t count;
  uint64_t* places; /* On the GPU: the inputs', and then the outputs'. */
  int64_t* bytes;   /* In this run. */
  char* pinned;
  int64_t pinned_bytes;
} HonePorts;

/* These start the copies, and give a CUresult. */
int hone_upload_inputs(const HoneCuda* cuda, const HonePorts* ports, const void* const* inputs, void* stream);
int hone_download_outputs(const HoneCuda* cuda, const HonePorts* ports, void* const* outputs, void* stream);

/* Ends the download, once the stream has been waited for. */
void hone_deliver_outputs(const HonePorts* ports, void* const* outputs);
