#include "runtime/arena.h"

#include "runtime/system.h"

enum { PAGE_BYTES = 4096, HUGE_PAGE_BYTES = 2 << 20 };

/* Huge pages, where the system grants them, save TLB misses and spread evenly over the cache's sets. */
char* hone_allocate_arena(int64_t bytes, int64_t sparse_bytes) {
  const int64_t page = bytes > HUGE_PAGE_BYTES / 2 ? HUGE_PAGE_BYTES : PAGE_BYTES;
  const int64_t rounded = (bytes / page + 1) * page;
  char* block = allocate_aligned((size_t)page, rounded);
  const int64_t first = sparse_bytes / page * page;
  if (block != NULL && page == HUGE_PAGE_BYTES) advise_huge_pages(block + first, rounded - first);
  return block;
}
