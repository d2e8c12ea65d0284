/* A session that runs the model's kernels on the processor that calls it. */
#include "runtime/arena.h"
#include "runtime/model.h"
#include "runtime/pool.h"
#include "runtime/system.h"

struct Session {
  SessionHead head;
  HonePool* pool;
  char* arena; /* One block: the arena, the shared scratch, and each thread's local scratch. */
  void* operands[];
};

static char* address_of(const HoneArgument* argument, const Session* session, const void* const* inputs,
                        void* const* outputs) {
  switch (argument->base) {
    case HONE_BASE_WEIGHTS: return (char*)hone_model.weights + argument->offset;
    case HONE_BASE_ARENA: return session->arena + argument->offset;
    case HONE_BASE_INPUT: return (char*)inputs[argument->port] + argument->offset;
    default: return (char*)outputs[argument->port] + argument->offset;
  }
}

void model_destroy(Session* session) {
  if (session == NULL) return;
  hone_pool_destroy(session->pool);
  free(session->arena);
  free(session);
}

int hone_start_session(int threads, Session** out) {
  Session* session = allocate_aligned(64, sizeof(Session) + hone_model.most_arguments * sizeof(void*));
  if (session == NULL) return HONE_NO_MEMORY;
  session->head.fault = 0;
  const int64_t bytes = hone_model.arena_bytes + hone_model.shared_bytes + threads * hone_model.local_bytes;
  session->arena = hone_allocate_arena(bytes);
  session->pool = hone_pool_create(threads);
  if (session->arena == NULL || session->pool == NULL) {
    model_destroy(session);
    return HONE_NO_MEMORY;
  }
  *out = session;
  return HONE_OK;
}

int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                     int64_t* times) {
  int status = HONE_OK;
  char* shared = session->arena + hone_model.arena_bytes;
  const HoneArgument* argument = hone_model.arguments;
  for (int64_t i = 0; i < hone_model.step_count; ++i) {
    const HoneStep* step = &hone_model.steps[i];
    for (int64_t k = 0; k < step->argument_count; ++k) {
      session->operands[k] = address_of(argument++, session, inputs, outputs);
    }
    if (!hone_step_runs(step, dims)) continue;
    const int64_t start = times != NULL ? now_nanoseconds() : 0;
    const int own = hone_pool_run(session->pool, step->kernel, session->operands, dims, shared,
                                  shared + hone_model.shared_bytes, hone_model.local_bytes);
    if (own != HONE_OK && status == HONE_OK) {
      status = own;
      session->head.fault = step->fault;
    }
    if (times != NULL) times[i] += now_nanoseconds() - start;
  }
  return status;
}
