/* The threads that share a kernel's work, in a library and in the runner alike. */
#pragma once

#include <stdint.h>

#include "runtime/kernel_abi.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct HonePool HonePool;

/* The calling thread counts among the `threads`, so 1 starts none. Null if there is no memory or a thread
 * cannot start. */
HonePool* hone_pool_create(int64_t threads);

/* Accepts null. A forked child may destroy a pool that it inherited, or run kernels on it, which then use
 * only the calling thread. */
void hone_pool_destroy(HonePool* pool);

/* Runs each phase in min(threads, max_parts) parts, and returns the first HoneStatus that is not HONE_OK. It
 * allocates nothing but a DSP's VTCM. Calls on one pool must not overlap.
 *
 * Thread t's local scratch is at `local + t * local_stride`, for every thread of the pool. `shared`, `local`
 * and `local_stride` are multiples of HONE_ALIGNMENT. */
int32_t hone_pool_run(HonePool* pool, const HoneKernel* kernel, void* const* operands, const int64_t* dims,
                      void* shared, void* local, int64_t local_stride);

#ifdef __cplusplus
}
#endif
