/* How a library describes its model to runtime/session.c. Each field is an int64_t or a pointer. */
#pragma once

#include <stdint.h>

#include "runtime/kernel_abi.h"

enum HoneBase { HONE_BASE_WEIGHTS = 0, HONE_BASE_ARENA = 1, HONE_BASE_INPUT = 2, HONE_BASE_OUTPUT = 3 };

typedef struct HoneArgument {
  int64_t base; /* A HoneBase. */
  int64_t port; /* Which input or output. */
  int64_t offset;
} HoneArgument;

typedef struct HoneStep {
  const HoneKernel* kernel;
  HonePhase when; /* Writes to its one operand whether the step runs at these dimensions. Null if always. */
  int64_t argument_count; /* It takes the next so many of the model's arguments. */
  int64_t fault;          /* Which of the model's faults says why it can meet bad input. */
} HoneStep;

typedef struct HoneDimension {
  int64_t min;
  int64_t max;
  int64_t step;
} HoneDimension;

/* The symbol `hone_model`. */
typedef struct HoneModel {
  int64_t cpu_features; /* The HoneCpuFeature set that its kernels need. */
  int64_t threads;      /* That it was tuned for. */
  const char* manifest;
  const char* weights;
  int64_t arena_bytes; /* These three are multiples of HONE_ALIGNMENT. */
  int64_t shared_bytes;
  int64_t local_bytes;
  const HoneStep* steps;
  int64_t step_count;
  const HoneArgument* arguments;
  int64_t most_arguments; /* Of one step. */
  const HoneDimension* dims;
  int64_t dim_count;
  int64_t input_count;
  int64_t output_count;
  const HonePhase* output_shapes; /* Each writes its output's extents to its one operand. */
  HonePhase port_bytes;           /* Writes each input's size, and then each output's. */
  const char* const* faults; /* Messages that name nodes. The first is null, for steps that cannot fail. */
  int64_t fault_count;
  const char* skeleton; /* What a stub asks FastRPC to open. */
} HoneModel;
