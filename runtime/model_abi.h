/* How a library describes its model to runtime/session.c. Each field is an int64_t or a pointer. */
#pragma once

#include <stdint.h>

#include "runtime/kernel_abi.h"

enum HoneBase {
  HONE_BASE_WEIGHTS = 0,
  HONE_BASE_ARENA = 1,
  HONE_BASE_INPUT = 2,
  HONE_BASE_OUTPUT = 3,
  HONE_BASE_PACKED = 4
};

typedef struct HoneArgument {
  int64_t base; /* A HoneBase. */
  int64_t port; /* Which input or output. */
  int64_t offset;
  HonePhase shift; /* Writes a further offset to its one operand. May be null. */
} HoneArgument;

typedef struct HoneStep {
  const HoneKernel* kernel;
  HonePhase when; /* Writes to its one operand whether the step runs at these dimensions. Null if always. */
  int64_t argument_count; /* It takes the next so many of the model's arguments. */
  int64_t fault;          /* Which of the model's faults says why it can meet bad input. */
} HoneStep;

/* Steps that run one after another, and what follows them. */
typedef struct HoneBlock {
  int64_t first_step;
  int64_t first_argument;
  int64_t end_step;
  int64_t read_offset; /* Of an int64_t in the arena that the ending needs, or -1. */
  /* Finds that number in its one operand. Writes the next block's number there, and after it a position and a
   * value for each found dimension that it sets. */
  HonePhase ending;
  int64_t assignment_count;
  int64_t needs_success; /* Whether a run that has failed stops before it. */
} HoneBlock;

typedef struct HoneDimension {
  int64_t min;
  int64_t max;
  int64_t step;
} HoneDimension;

/* A decoder's positions. Those of a run are appended to the ones that the session holds. */
typedef struct HoneContext {
  int64_t capacity;   /* 0 for a model with no cache. */
  int64_t new_dim;    /* The dimension that counts a run's own positions, or -1 if there is always one. */
  int64_t total_dim;  /* The one that counts all of them. It may be a found one. */
  int64_t cache_dims; /* A bit for each of the other dimensions that the cache has. */
  int64_t end;        /* Of the cache in the arena. */
} HoneContext;

/* A weight that the library stores as the model does, because its variants pack it differently. */
typedef struct HonePacking {
  const HoneKernel* kernel;
  int64_t source; /* Its offset in the weights. */
  int64_t offset; /* From HONE_BASE_PACKED. */
  int64_t bytes;
} HonePacking;

/* One of `hone_variants`. */
typedef struct HoneModel {
  int64_t cpu_features; /* The HoneCpuFeature set that its kernels need. */
  int64_t threads;      /* That it was tuned for. */
  const char* manifest;
  const char* weights;
  const HonePacking* packings; /* In the order of their offsets. */
  int64_t packing_count;
  int64_t arena_bytes; /* These three are multiples of HONE_ALIGNMENT. */
  int64_t shared_bytes;
  int64_t local_bytes;
  const HoneStep* steps;
  int64_t step_count;
  const HoneArgument* arguments;
  int64_t most_arguments; /* Of one step. */
  const HoneBlock* blocks;
  int64_t block_count;
  int64_t state_bytes;       /* At the start of the arena. */
  int64_t has_generator;     /* Whether the state starts with a seed and a count of runs, each a uint64_t. */
  const HoneDimension* dims; /* Those that the caller gives, and then those that a run finds. */
  int64_t dim_count;
  int64_t found_count;
  HonePhase dims_agree; /* Writes whether the given ones keep the model's relations. */
  int64_t input_count;
  int64_t output_count;
  const HonePhase* output_shapes; /* Each writes extents: for each output its bound, then its true shape. */
  HonePhase port_bytes;           /* Writes each input's size, and then each output's. */
  const char* const* faults; /* Messages that name nodes. The first is null, for steps that cannot fail. The
                                last are for the found dimensions. */
  int64_t fault_count;
  const char* skeleton; /* What a stub asks FastRPC to open. */
  int64_t dsp_version;  /* That the skeleton's code is for. */
  int64_t cores;        /* The HoneCoreKind that an Android library's threads keep to. */
  HoneContext context;
} HoneModel;
