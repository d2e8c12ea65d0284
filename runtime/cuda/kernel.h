/* How a GPU's kernels are described and launched, in a library and in the runner alike. */
#pragma once

#include "runtime/cuda/driver.h"
#include "runtime/kernel_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Every operand is aligned to this, so that a thread can move as much at once. */
enum { HONE_GPU_ALIGNMENT = 16 };

/* An entry's parameters each have 64 bits: the shared scratch, the address of a 32-bit HoneStatus that it
 * writes only if it fails, the counters, the operands, and as many of the dimensions as it reads. */
enum { HONE_GPU_FIRST_OPERAND = 3, HONE_GPU_MOST_PARAMETERS = 512 };

/* A launch's blocks count their arrivals in these 32-bit words. Each launch finds them zero, and leaves them
 * so. */
enum { HONE_GPU_COUNTERS = 1 << 15, HONE_GPU_COUNTER_BYTES = 4 * HONE_GPU_COUNTERS };

typedef struct HoneGpuPhase {
  const char* entry;
  HonePhase count_blocks; /* Runs on the host, and writes to its one operand. */
  int64_t threads;
  int64_t block_bytes; /* Of shared memory. */
} HoneGpuPhase;

/* Lies as a HoneKernel does, up to `local_bytes`. */
typedef struct HoneGpuKernel {
  const HoneGpuPhase* phases;
  int64_t phase_count;
  int64_t shared_bytes;
  int64_t local_bytes; /* 0 */
  const char* ptx;
  int64_t operand_count;
  int64_t dim_count;
  int64_t first_handle; /* Where its module, and then each phase's function, lie in a table of handles. */
  const void* cubin;    /* The PTX as ptxas assembled it for the target's own GPU, or null. */
} HoneGpuKernel;

/* A chain of launches that is being built. */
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
  HoneGpuGraph* graph; /* If there is one, the launches join it, and not the stream. */
} HoneGpuCall;

/* These need a current context, and give a CUresult. A load that fails may still leave a module to unload. */
int hone_gpu_load(const HoneCuda* cuda, const HoneGpuKernel* kernel, void** handles);
int hone_gpu_launch(const HoneCuda* cuda, const HoneGpuKernel* kernel, void* const* handles,
                    const HoneGpuCall* call);

/* Makes a graph of the launches that `add` gives it, ready for `replay`. It captures no stream: a capture
 * ends when any thread of the program waits for the whole context. */
int hone_gpu_record(const HoneCuda* cuda, int (*add)(void*, HoneGpuGraph*), void* argument, void** replay);

#ifdef __cplusplus
}
#endif
