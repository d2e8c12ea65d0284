/* What the runner finds in the shared objects of a trial. The objects describe themselves, so the server and
 * the agent can pass them on without reading them. */
#pragma once

#include <stdint.h>

#include "runtime/kernel_abi.h"

enum { HONE_TRIAL_ABI = 2 };

enum HoneElement { HONE_UNSIGNED = 0, HONE_SIGNED = 1, HONE_FLOAT = 2, HONE_BFLOAT = 3 };
enum HoneRole { HONE_ACTIVATION = 0, HONE_WEIGHT = 1, HONE_OUTPUT = 2 };

typedef struct HoneOperand {
  int64_t role;
  int64_t element;
  int64_t element_bytes;
  int64_t count; /* Elements in its memory, the gaps of a strided tensor included. */
  /* For an input, element i is hone_trial_value(the operand's index, i, min, max, ...).
   *
   * For an output, these two are tolerances. `min` is the extra error that rounding inside the kernel may
   * cause, as a fraction of the largest value; if it is not 0, an integer may be off by one. `max`, if not 0,
   * is the RMS error allowed, as a fraction of the output's standard deviation. If `max` is infinite, the
   * output is not compared. */
  double min;
  double max;
} HoneOperand;

/* A spot check: one output element, as the interpreter computed it. */
typedef struct HoneSpot {
  int64_t position;
  double value;
} HoneSpot;

/* The symbol `hone_workload`: a task's or a model's inputs, and how to get the right answer. */
typedef struct HoneWorkload {
  int64_t abi;
  const HoneOperand* operands; /* Inputs, then outputs. */
  int64_t operand_count;
  const int64_t* dims;
  const HoneKernel* reference; /* Null for a model, where the first library given is the reference. */
  const HoneSpot* spots;       /* The reference kernel must agree with these. */
  int64_t spot_count;
  int64_t model_weight_bytes; /* The bytes that pass through the cache between two uses of one weight. */
} HoneWorkload;

/* A kernel that packs one operand. It runs once, with the operands {source, packed}, and the candidate's
 * kernel then gets `packed` in that operand's place. */
typedef struct HonePacking {
  int64_t operand;
  int64_t packed_bytes;
  const HoneKernel* kernel;
} HonePacking;

/* The symbol `hone_candidate`. */
typedef struct HoneCandidate {
  int64_t abi;
  const HoneKernel* kernel;
  const HonePacking* packings;
  int64_t packing_count;
} HoneCandidate;

/* A deterministic pseudo-random value in min..max. It is an integer if `integral`, and otherwise exact in
 * float32. */
static inline double hone_trial_value(int64_t operand, int64_t index, double min, double max, int integral) {
  uint64_t bits = ((uint64_t)index + ((uint64_t)(operand + 1) << 40)) * 0x9e3779b97f4a7c15u;
  bits = (bits ^ (bits >> 32)) * 0xd6e8feb86659fd93u;
  bits = (bits ^ (bits >> 32)) * 0xd6e8feb86659fd93u;
  const double unit = (double)(int64_t)(bits >> 40) / 16777216.0;
  if (integral) return min + (double)(int64_t)(unit * (max - min + 1));
  return (double)(float)(min + unit * (max - min));
}
