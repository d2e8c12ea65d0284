/* A work-stealing thread pool. The caller runs part 0 of a phase, and offers part p in slot p, a cache line
 * that thread p polls. So a thread usually gets the same part of every kernel, and finds its data in its own
 * cache. A thread that finishes its part steals any that are still on offer, so a thread that is asleep or
 * descheduled delays nobody.
 *
 *   IDLE --caller offers--> OFFERED --any thread claims--> CLAIMED --that thread finishes--> IDLE
 *
 * For example, with three threads of which thread 2 is asleep, the caller runs part 0 and thread 1 runs part
 * 1. Whichever finishes first claims part 2. The phase ends when slots 1 and 2 are both IDLE. */
#include "runtime/pool.h"

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/system.h"

enum { IDLE, OFFERED, CLAIMED, STOPPING };

/* How long an idle thread spins before it sleeps: enough to span a model's single-threaded kernels, and so
 * little that an idle session costs nothing. */
enum { SPIN_NANOSECONDS = 500000, SPINS_BETWEEN_YIELDS = 256 };

typedef struct Work {
  HonePhase phase;
  void* const* operands;
  const int64_t* dims;
  void* shared;
  char* local;
  int64_t local_stride;
  int32_t parts;
  int32_t status;
} Work;

/* Slots are aligned to two cache lines, since processors fetch lines in pairs. */
typedef struct Slot {
  _Alignas(128) _Atomic uint32_t state;
  _Atomic uint32_t sleeping;
  Work work;
  HonePool* pool;
  Thread thread;
} Slot;

struct HonePool {
  int64_t threads;
  int64_t started; /* How many threads have started, including the caller. */
  int process;     /* The pid of the process that owns the threads. */
  char* vtcm;
  int64_t vtcm_bytes;
  int64_t refused_bytes; /* The smallest VTCM request that has been refused. */
  Slot slots[];          /* Slot 0, the caller's, is unused. */
};

static int32_t run_part(const Work* work, int64_t part, int64_t thread) {
  return work->phase(work->operands, work->dims, work->shared, work->local + thread * work->local_stride,
                     part, work->parts);
}

/* If the part is still on offer, runs it and returns the number of parts in its phase. Otherwise returns
 * 0. */
static int64_t take_part(HonePool* pool, int64_t part, int64_t thread) {
  Slot* slot = &pool->slots[part];
  uint32_t state = atomic_load_explicit(&slot->state, memory_order_relaxed);
  if (state != OFFERED || !atomic_compare_exchange_strong(&slot->state, &state, CLAIMED)) return 0;
  const int64_t parts = slot->work.parts;
  slot->work.status = run_part(&slot->work, part, thread);
  atomic_store_explicit(&slot->state, IDLE, memory_order_release);
  return parts;
}

static void post(Slot* slot, uint32_t state) {
  atomic_store(&slot->state, state);
  if (atomic_load(&slot->sleeping) && atomic_exchange(&slot->sleeping, 0)) wake_one(&slot->sleeping);
}

static bool is_news(uint32_t state) { return state == OFFERED || state == STOPPING; }

/* Returns when there may be something to do. */
static void await_news(Slot* slot) {
  int64_t bedtime = 0;
  for (;;) {
    for (int spin = 0; spin < SPINS_BETWEEN_YIELDS; ++spin) {
      if (is_news(atomic_load_explicit(&slot->state, memory_order_relaxed))) return;
      spin_hint();
    }
    const int64_t now = now_nanoseconds();
    if (bedtime == 0) bedtime = now + SPIN_NANOSECONDS;
    if (now >= bedtime) break;
    yield_core();
  }
  /* `post` writes the state and then reads this flag, so one of the two sees the other's write. */
  atomic_store(&slot->sleeping, 1);
  if (!is_news(atomic_load(&slot->state))) sleep_while(&slot->sleeping, 1);
  atomic_store(&slot->sleeping, 0);
}

static void* serve(void* argument) {
  Slot* slot = argument;
  HonePool* pool = slot->pool;
  const int64_t thread = slot - pool->slots;
  while (atomic_load(&slot->state) != STOPPING) {
    /* A DSP has few vector units, so none is held while waiting. */
    const uint32_t mode = enter_kernel_mode();
    const int64_t parts = take_part(pool, thread, thread);
    for (int64_t part = parts - 1; part > 0; --part) {
      if (part != thread) take_part(pool, part, thread);
    }
    leave_kernel_mode(mode);
    await_news(slot);
  }
  return NULL;
}

static int32_t run_phase(HonePool* pool, const Work* work) {
  for (int64_t part = 1; part < work->parts; ++part) {
    pool->slots[part].work = *work;
    post(&pool->slots[part], OFFERED);
  }
  int32_t status = run_part(work, 0, 0);
  for (int64_t part = 1; part < work->parts; ++part) take_part(pool, part, 0);
  for (int64_t part = 1; part < work->parts; ++part) {
    const Slot* slot = &pool->slots[part];
    for (uint32_t spin = 1; atomic_load_explicit(&slot->state, memory_order_acquire) != IDLE; ++spin) {
      spin_hint();
      if (spin % SPINS_BETWEEN_YIELDS == 0) yield_core();
    }
    if (status == HONE_OK) status = slot->work.status;
  }
  return status;
}

HonePool* hone_pool_create(int64_t threads) {
  if (threads < 1 || threads > INT32_MAX) return NULL;
  HonePool* pool = allocate_aligned(_Alignof(HonePool), sizeof(HonePool) + threads * sizeof(Slot));
  if (pool == NULL) return NULL;
  pool->threads = threads;
  pool->vtcm = NULL;
  pool->vtcm_bytes = 0;
  pool->refused_bytes = INT64_MAX;
  pool->process = process_id();
  for (pool->started = 1; pool->started < threads; ++pool->started) {
    Slot* slot = &pool->slots[pool->started];
    atomic_init(&slot->state, IDLE);
    atomic_init(&slot->sleeping, 0);
    slot->pool = pool;
    if (!start_thread(&slot->thread, serve, slot)) break;
  }
  if (pool->started == threads) return pool;
  hone_pool_destroy(pool);
  return NULL;
}

void hone_pool_destroy(HonePool* pool) {
  if (pool == NULL) return;
  /* A forked child has none of the threads, and must not join them: the C library reuses their handles for
   * the child's own threads. */
  if (pool->process != process_id()) pool->started = 1;
  for (int64_t thread = 1; thread < pool->started; ++thread) post(&pool->slots[thread], STOPPING);
  for (int64_t thread = 1; thread < pool->started; ++thread) join_thread(&pool->slots[thread].thread);
  free_near_memory(pool->vtcm);
  free(pool);
}

/* Returns at least `bytes` of VTCM, or null if the DSP has no room. After a refusal, smaller requests are
 * still tried. */
static char* vtcm_for(HonePool* pool, int64_t bytes) {
  if (bytes >= pool->refused_bytes) return NULL;
  if (bytes <= pool->vtcm_bytes) return pool->vtcm;
  free_near_memory(pool->vtcm);
  pool->vtcm = allocate_near_memory(bytes);
  pool->vtcm_bytes = pool->vtcm != NULL ? bytes : 0;
  if (pool->vtcm == NULL) pool->refused_bytes = bytes;
  return pool->vtcm;
}

int32_t hone_pool_run(HonePool* pool, const HoneKernel* kernel, void* const* operands, const int64_t* dims,
                      void* shared, void* local, int64_t local_stride) {
  const int64_t parts = kernel->max_parts < pool->threads ? kernel->max_parts : pool->threads;
  Work work = {NULL, operands, dims, shared, local, local_stride, parts < 1 ? 1 : (int32_t)parts, HONE_OK};
  char* vtcm = kernel->wants_vtcm ? vtcm_for(pool, pool->threads * hone_aligned(kernel->local_bytes)) : NULL;
  if (vtcm != NULL) {
    work.local = vtcm;
    work.local_stride = hone_aligned(kernel->local_bytes);
  }
  const uint32_t callers_mode = enter_kernel_mode();
  int32_t status = HONE_OK;
  for (int64_t phase = 0; phase < kernel->phase_count; ++phase) {
    work.phase = kernel->phases[phase];
    const int32_t own = run_phase(pool, &work);
    if (status == HONE_OK) status = own;
  }
  leave_kernel_mode(callers_mode);
  return status;
}
