/* How a GPU's kernels are described and launched, in a library and in the runner alike. */
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/kernel_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every operand is aligned to this many bytes, so that a thread can load or store that many at once. */
enum { HONE_GPU_ALIGNMENT = 16 };

/* A PTX entry's parameters each have 64 bits. They are the shared scratch, the address of a 32-bit HoneStatus
 * that the kernel writes only if it fails, the counters, the operands, and as many dimensions as it reads. */
enum { HONE_GPU_FIRST_OPERAND = 3, HONE_GPU_MOST_PARAMETERS = 512 };

/* 32-bit counters, in which a launch's thread blocks count how many of them have arrived. They are zero when
 * a launch starts, and the launch must leave them zero. */
enum { HONE_GPU_COUNTERS = 1 << 15, HONE_GPU_COUNTER_BYTES = 4 * HONE_GPU_COUNTERS };

typedef struct HoneGpuPhase {
  const char* entry;
  HonePhase count_blocks; /* Runs on the host, and writes the number of blocks to its one operand. */
  int64_t threads;
  int64_t block_bytes; /* Shared memory for each block. */
} HoneGpuPhase;

/* Has the same layout as HoneKernel, up to and including `local_bytes`. */
typedef struct HoneGpuKernel {
  const HoneGpuPhase* phases;
  int64_t phase_count;
  int64_t shared_bytes;
  int64_t local_bytes; /* Always 0. */
  const char* ptx;
  int64_t operand_count;
  int64_t dim_count;
  int64_t first_handle; /* The index of its module in a table of handles. Each phase's function follows. */
  const void* cubin;    /* The PTX as ptxas assembled it for the target's exact GPU, or null. */
} HoneGpuKernel;

/* A CUDA graph under construction: a linear chain of launches. */
typedef struct HoneGpuGraph {
  void* handle;
  void* last_node;
} HoneGpuGraph;

typedef struct HoneGpuCall {
  uint64_t shared;
  uint64_t status;
  uint64_t counters;
  const uint64_t* operands;
  const int64_t* dims;
  void* stream;
  HoneGpuGraph* graph; /* If not null, launches are added to this graph instead of the stream. */
} HoneGpuCall;

/* These need a current context, and return a CUresult. A load that fails may still leave a module to
 * unload. */
int hone_gpu_load(const HoneCuda* cuda, const HoneGpuKernel* kernel, void** handles);
int hone_gpu_launch(const HoneCuda* cuda, const HoneGpuKernel* kernel, void* const* handles,
                    const HoneGpuCall* call);

/* Builds and instantiates a CUDA graph of the launches that `add` makes, and stores it in `replay`. Stream
 * capture is not used, because a capture breaks when any thread of the program synchronises the whole
 * context. */
int hone_gpu_record(const HoneCuda* cuda, int (*add)(void*, HoneGpuGraph*), void* argument, void** replay);

#ifdef __cplusplus
}
#endif
