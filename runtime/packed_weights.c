#include "runtime/packed_weights.h"

#include <stdatomic.h>

#include "runtime/arena.h"
#include "runtime/system.h"

/* The lock on the next two: the pid of the process that holds it, or 0. */
static atomic_int locking_process;
static char* packed;
static int64_t holders;

/* A forked child takes over a lock that a thread of its parent held. */
static void lock(void) {
  const int own = process_id();
  while (atomic_exchange(&locking_process, own) == own) sleep_while(&locking_process, own);
}

static void unlock(void) {
  atomic_store(&locking_process, 0);
  wake_one(&locking_process);
}

static bool pack_one(const HonePacking* packing, const char* weights, char* block, HonePool* pool) {
  char* stages = allocate_aligned(HONE_ALIGNMENT, packing->kernel->shared_bytes + HONE_ALIGNMENT);
  if (stages == NULL) return false;
  char* result = block + packing->offset;
  void* const operands[] = {(char*)weights + packing->source, result};
  hone_pool_run(pool, packing->kernel, operands, NULL, stages, NULL, 0);
  __builtin_memset(result + packing->bytes, 0, hone_aligned(packing->bytes) - packing->bytes);
  free(stages);
  return true;
}

static char* pack_all(const HoneModel* model, HonePool* pool) {
  const HonePacking* last = &model->packings[model->packing_count - 1];
  char* block = hone_allocate_arena(last->offset + hone_aligned(last->bytes), 0);
  for (const HonePacking* packing = model->packings; block != NULL && packing <= last; ++packing) {
    if (pack_one(packing, model->weights, block, pool)) continue;
    free(block);
    block = NULL;
  }
  return block;
}

char* hone_hold_packed_weights(const HoneModel* model, HonePool* pool) {
  lock();
  if (packed == NULL) packed = pack_all(model, pool);
  char* held = packed;
  if (held != NULL) ++holders;
  unlock();
  return held;
}

void hone_release_packed_weights(void) {
  lock();
  char* unused = --holders == 0 ? packed : NULL;
  if (unused != NULL) packed = NULL;
  unlock();
  free(unused);
}
