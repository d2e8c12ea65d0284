/* How generated code is called, in a library and in the runner alike.
 *
 * The code generator writes these structs field by field, so each field is an int64_t, a double or a pointer.
 */
#pragma once

#include <stdint.h>

#include "runtime/status.h"

/* The widest vector of any target, in bytes. */
enum { HONE_ALIGNMENT = 128 };

static inline int64_t hone_aligned(int64_t bytes) {
  return (bytes + HONE_ALIGNMENT - 1) & -(int64_t)HONE_ALIGNMENT;
}

/* Computes part number `part` of the `parts` into which one phase of a kernel is split, and returns a
 * HoneStatus. Any `parts` from 1 up is valid. Bad input does not stop a kernel, so a trial on random inputs
 * still has outputs to check and time.
 *
 * `operands` holds the inputs and then the output, aligned only to their element size. `shared` is scratch
 * that all parts and phases of one call see; `local` is scratch for this call of this part alone. Both are
 * uninitialised. They and packed operands are aligned to HONE_ALIGNMENT. */
typedef int32_t (*HonePhase)(void* const* operands, const int64_t* dims, void* shared, void* local,
                             int64_t part, int64_t parts);

/* The phases run in order: every part of one ends before the next starts. */
typedef struct HoneKernel {
  const HonePhase* phases;
  int64_t phase_count;
  int64_t shared_bytes;
  int64_t local_bytes;
  int64_t max_parts;  /* The most parts worth using. 1 keeps the kernel on the calling thread. */
  int64_t wants_vtcm; /* Whether `local` should lie in a DSP's tightly coupled memory, if there is room. */
} HoneKernel;
