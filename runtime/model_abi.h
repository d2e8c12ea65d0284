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
  /* Writes an extra offset, computed from the dimensions, to its one operand. May be null. */
  HonePhase shift;
} HoneArgument;

typedef struct HoneStep {
  const HoneKernel* kernel;
  HonePhase when; /* Writes to its one operand whether the step runs at these dimensions. Null if always. */
  int64_t argument_count; /* How many consecutive entries of the model's `arguments` the step takes. */
  int64_t fault;          /* The index in the model's `faults` of the message for bad input in this step. */
} HoneStep;

/* A basic block: steps that run one after another, and an ending that picks the next block. */
typedef struct HoneBlock {
  int64_t first_step;
  int64_t first_argument;
  int64_t end_step;
  int64_t read_offset; /* The arena offset of an int64_t that `ending` needs, or -1. */
  /* Its one operand is an array that starts with the value at `read_offset`. It overwrites that with the next
   * block's number, followed by an index and a value for each found dimension that it sets. */
  HonePhase ending;
  int64_t assignment_count;
  int64_t needs_success; /* Whether a run that has already failed stops before this block. */
} HoneBlock;

typedef struct HoneDimension {
  int64_t min;
  int64_t max;
  int64_t step;
} HoneDimension;

/* Describes a decoder's KV cache. A run's positions (tokens) are appended to those that the session holds. */
typedef struct HoneContext {
  int64_t capacity;   /* 0 for a model with no cache. */
  int64_t new_dim;    /* The dimension that counts a run's own positions, or -1 if there is always one. */
  int64_t total_dim;  /* The dimension that counts past and new positions. It may be a found dimension. */
  int64_t cache_dims; /* A bit for each other dimension in the cache's shape. */
  int64_t end;        /* The arena offset at which the cache ends. */
} HoneContext;

/* A weight that is stored unpacked and is packed at run time, because the library's variants pack it
 * differently. */
typedef struct HonePacking {
  const HoneKernel* kernel;
  int64_t source; /* Its offset in the weights. */
  int64_t offset; /* From HONE_BASE_PACKED. */
  int64_t bytes;
} HonePacking;

/* One of `hone_variants`. */
typedef struct HoneModel {
  int64_t cpu_features; /* The HoneCpuFeature set that its kernels need. */
  int64_t threads;      /* The thread count that it was tuned for. */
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
  int64_t most_arguments; /* The most arguments that any one step has. */
  const HoneBlock* blocks;
  int64_t block_count;
  int64_t state_bytes;       /* State that lasts between runs, at the start of the arena. */
  int64_t has_generator;     /* Whether the state starts with a seed and a count of runs, each a uint64_t. */
  const HoneDimension* dims; /* Those that the caller gives, and then those that a run finds. */
  int64_t dim_count;
  int64_t found_count;
  HonePhase dims_agree; /* Writes whether the caller's dimensions satisfy the model's constraints. */
  int64_t input_count;
  int64_t output_count;
  /* Functions that write extents: first every output's upper bound, and then every output's actual shape. */
  const HonePhase* output_shapes;
  HonePhase port_bytes; /* Writes each input's size, and then each output's. */
  /* Error messages that name nodes. The first is null, for steps that cannot fail. The last ones are for the
   * found dimensions. */
  const char* const* faults;
  int64_t fault_count;
  const char* skeleton; /* What a stub asks FastRPC to open. */
  int64_t dsp_version;  /* The Hexagon version that the skeleton is built for. */
  int64_t cores;        /* The HoneCoreKind that an Android library's threads are pinned to. */
  HoneContext context;
} HoneModel;
