/* The memory that kernels work in. */
#pragma once

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Aligned to a page, and for `free`. Null if there is no memory. The first `sparse_bytes` may be touched only
 * here and there. */
char* hone_allocate_arena(int64_t bytes, int64_t sparse_bytes);

#ifdef __cplusplus
}
#endif
