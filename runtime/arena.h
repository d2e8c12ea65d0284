/* The memory that kernels work in. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Returns page-aligned memory, to be released with `free`, or null if there is none. The first `sparse_bytes`
 * may be only sparsely used, as a KV cache is, so they do not ask for huge pages. */
char* hone_allocate_arena(int64_t bytes, int64_t sparse_bytes);

#ifdef __cplusplus
}
#endif
