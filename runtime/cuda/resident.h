/* A "resident" is what all of a library's sessions in one CUDA context share: its loaded kernels and
 * weights. */
#pragma once

#include <stdbool.h>

#include "runtime/cuda/kernel.h"

/* The symbol `hone_gpu_model`, which a GPU library has besides its HoneModel. That model's steps point at
 * these kernels. */
typedef struct HoneGpuModel {
  const HoneGpuKernel* const* kernels;
  int64_t kernel_count;
  int64_t handle_count;
  int64_t weight_bytes;
  int64_t capability;        /* The compute capability that the PTX needs. */
  int64_t block_bytes;       /* The most shared memory that any kernel's block needs. */
  const int64_t* port_bytes; /* The largest size of each input, and then of each output. */
} HoneGpuModel;

extern const HoneGpuModel hone_gpu_model;

typedef struct HoneResident {
  struct HoneResident* next;
  int64_t users;
  int process; /* The creator's pid. No other process may use the context: CUDA does not survive a fork. */
  HoneCuda cuda;
  void* context;
  int device;
  bool is_retained;
  uint64_t weights;
  void* handles[];
} HoneResident;

/* Finds or creates the resident for the calling thread's context. If the thread has none, uses the first
 * GPU's primary context. Returns a HoneStatus. */
int hone_acquire_resident(HoneResident** out);
void hone_release_resident(HoneResident* resident);

/* Makes the sessions that are created after this call use `finder` in place of libcuda.so.1. */
void model_use_driver(HoneCudaFinder finder);
