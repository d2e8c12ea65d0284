#include "runtime/arena.h"

#include "runtime/libc.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

/* Huge pages, where the system gives them, spare address translations and spread evenly over the cache's
 * sets. */
char* hone_allocate_arena(int64_t bytes) {
  const int64_t page = bytes > HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : PAGE_BYTES;
  const int64_t rounded = (bytes / page + 1) * page;
  void* block = NULL;
  if (posix_memalign(&block, page, rounded) != 0) return NULL;
  if (page == HUGE_PAGE_BYTES) syscall(SYSCALL_MADVISE, block, rounded, MADV_HUGEPAGE);
  return block;
}
