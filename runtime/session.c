/* A session that runs the model's kernels on the processor that calls it. */
#include "runtime/android/affinity.h"
#include "runtime/arena.h"
#include "runtime/model.h"
#include "runtime/packed_weights.h"
#include "runtime/pool.h"
#include "runtime/system.h"

struct Session {
  SessionHead head;
  HonePool* pool;
  int64_t threads;
  uint64_t cores; /* The mask of cores that the threads are pinned to, or 0. */
  char* arena;    /* One allocation: the arena, the shared scratch, and each thread's local scratch. */
  char* packed;   /* Null unless the model has packings. */
  void** operands;
  int64_t words[]; /* The dimensions, and then room for the operands. */
};

static char* address_of(const HoneArgument* argument, const Session* session, const void* const* inputs,
                        void* const* outputs) {
  const int64_t offset = argument->offset + hone_value_of(argument->shift, session->head.dims, 0);
  switch (argument->base) {
    case HONE_BASE_WEIGHTS: return (char*)hone_model()->weights + offset;
    case HONE_BASE_PACKED: return session->packed + offset;
    case HONE_BASE_ARENA: return session->arena + offset;
    case HONE_BASE_INPUT: return (char*)inputs[argument->port] + offset;
    default: return (char*)outputs[argument->port] + offset;
  }
}

void model_destroy(Session* session) {
  if (session == NULL) return;
  if (session->packed != NULL) hone_release_packed_weights();
  hone_pool_destroy(session->pool);
  free(session->arena);
  free(session);
}

int hone_start_session(int threads, Session** out) {
  Session* session = allocate_aligned(
      64, sizeof(Session) + (hone_all_dims() + hone_model()->most_arguments) * sizeof(int64_t));
  if (session == NULL) return HONE_NO_MEMORY;
  session->head = hone_new_head(session->words);
  session->operands = (void**)(session->words + hone_all_dims());
  const int64_t bytes =
      hone_model()->arena_bytes + hone_model()->shared_bytes + threads * hone_model()->local_bytes;
  session->arena = hone_allocate_arena(bytes, hone_model()->context.end);
  session->threads = threads;
  session->cores = hone_find_cores(hone_model()->cores);
  const uint64_t callers_cores = hone_keep_to_cores(session->cores, threads);
  session->pool = hone_pool_create(threads);
  hone_restore_cores(callers_cores);
  const bool has_room = session->arena != NULL && session->pool != NULL;
  const bool packs = hone_model()->packing_count > 0;
  session->packed = has_room && packs ? hone_hold_packed_weights(hone_model(), session->pool) : NULL;
  if (!has_room || (packs && session->packed == NULL)) {
    model_destroy(session);
    return HONE_NO_MEMORY;
  }
  *out = session;
  return HONE_OK;
}

static void reset(Session* session) {
  SessionHead* head = &session->head;
  if ((head->resets & HONE_RESET_STATE) != 0) __builtin_memset(session->arena, 0, hone_model()->state_bytes);
  if ((head->resets & HONE_RESET_GENERATOR) != 0 && hone_model()->has_generator)
    __builtin_memcpy(session->arena, head->generator, sizeof(head->generator));
  head->resets = 0;
}

static void run_steps(Session* session, const HoneBlock* block, const void* const* inputs,
                      void* const* outputs, int64_t* times) {
  const int64_t* dims = session->head.dims;
  char* shared = session->arena + hone_model()->arena_bytes;
  const HoneArgument* arguments = hone_model()->arguments + block->first_argument;
  for (int64_t i = block->first_step; i < block->end_step;
       arguments += hone_model()->steps[i++].argument_count) {
    const HoneStep* step = &hone_model()->steps[i];
    if (!hone_value_of(step->when, dims, 1)) continue;
    for (int64_t k = 0; k < step->argument_count; ++k)
      session->operands[k] = address_of(&arguments[k], session, inputs, outputs);
    const int64_t start = times != NULL ? now_nanoseconds() : 0;
    const int status = hone_pool_run(session->pool, step->kernel, session->operands, dims, shared,
                                     shared + hone_model()->shared_bytes, hone_model()->local_bytes);
    hone_note_status(&session->head, status, step->fault);
    if (times != NULL) times[i] += now_nanoseconds() - start;
  }
}

int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, int64_t* times) {
  SessionHead* head = &session->head;
  const uint64_t callers_cores = hone_keep_to_cores(session->cores, session->threads);
  reset(session);
  for (int64_t next = 0; next < hone_model()->block_count;) {
    const HoneBlock* block = &hone_model()->blocks[next];
    if (block->needs_success && head->status != HONE_OK) break;
    run_steps(session, block, inputs, outputs, times);
    next = hone_end_block(
        head, block, block->read_offset < 0 ? 0 : *(const int64_t*)(session->arena + block->read_offset));
  }
  hone_restore_cores(callers_cores);
  return (int)head->status;
}
