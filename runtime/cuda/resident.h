/* What all sessions of a library in one context share: its loaded kernels, and its weights. */
#pragma once

#include <stdbool.h>

#include "runtime/cuda/kernel.h"

/* The symbol `hone_gpu_model`, beside the model, whose steps' kernels are these. */
typedef struct HoneGpuModel {
  const HoneGpuKernel* const* kernels;
  int64_t kernel_count;
  int64_t handle_count;
  int64_t weight_bytes;
  int64_t capability;        /* That its PTX needs. */
  int64_t block_bytes;       /* The most of any kernel. */
  const int64_t* port_bytes; /* The most of each input, and then of each output. */
} HoneGpuModel;

extern const HoneGpuModel hone_gpu_model;

typedef struct HoneResident {
  struct HoneResident* next;
  int64_t users;
  int process; /* No other may use its context: CUDA does not survive a fork. */
  HoneCuda cuda;
  void* context;
  int device;
  bool is_retained;
  uint64_t weights;
  void* handles[];
} HoneResident;

/* For the calling thread's context, or if it has none for the first GPU's primary one. Gives a HoneStatus. */
int hone_acquire_resident(HoneResident** out);
void hone_release_resident(HoneResident* resident);

/* For the sessions that are created from now on. */
void model_use_driver(HoneCudaFinder finder);
