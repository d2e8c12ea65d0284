/* The C interface of a library. Linking puts the library's name in the place of each `model` prefix. */
#include <stdbool.h>

#include "runtime/arena.h"
#include "runtime/cpu.h"
#include "runtime/libc.h"
#include "runtime/model_abi.h"
#include "runtime/pool.h"

extern const HoneModel hone_model;

enum { MAX_THREADS = 4096 };

typedef struct Session {
  HonePool* pool;
  char* arena; /* One block: the arena, the shared scratch, and each thread's local scratch. */
  void* operands[];
} Session;

static int check_dims(const int64_t* dims) {
  if (hone_model.dim_count > 0 && dims == NULL) return HONE_BAD_INPUT;
  for (int64_t i = 0; i < hone_model.dim_count; ++i) {
    const HoneDimension* dim = &hone_model.dims[i];
    if (dims[i] < dim->min || dims[i] > dim->max || dims[i] % dim->step != 0) {
      return HONE_DIMENSION_OUT_OF_RANGE;
    }
  }
  return HONE_OK;
}

static bool has_null(const void* const* pointers, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    if (pointers == NULL || pointers[i] == NULL) return true;
  }
  return false;
}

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

int model_create(int threads, Session** out) {
  if (out == NULL) return HONE_BAD_INPUT;
  *out = NULL;
  if (threads < 0 || threads > MAX_THREADS) return HONE_BAD_INPUT;
  if ((hone_cpu_features() & hone_model.cpu_features) != hone_model.cpu_features) {
    return HONE_UNSUPPORTED_DEVICE;
  }
  const int64_t count = threads == 0 ? hone_model.threads : threads;

  void* block = NULL;
  if (posix_memalign(&block, 64, sizeof(Session) + hone_model.most_arguments * sizeof(void*)) != 0) {
    return HONE_NO_MEMORY;
  }
  Session* session = block;
  const int64_t bytes = hone_model.arena_bytes + hone_model.shared_bytes + count * hone_model.local_bytes;
  session->arena = hone_allocate_arena(bytes);
  session->pool = hone_pool_create(count);
  if (session->arena == NULL || session->pool == NULL) {
    model_destroy(session);
    return HONE_NO_MEMORY;
  }
  *out = session;
  return HONE_OK;
}

/* Adds each step's nanoseconds to its entry of `times`, unless that is null. */
int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times) {
  if (session == NULL || has_null(inputs, hone_model.input_count) ||
      has_null((const void* const*)outputs, hone_model.output_count)) {
    return HONE_BAD_INPUT;
  }
  int status = check_dims(dims);
  char* shared = session->arena + hone_model.arena_bytes;
  const HoneArgument* argument = hone_model.arguments;
  for (int64_t i = 0; i < hone_model.step_count && status == HONE_OK; ++i) {
    const HoneStep* step = &hone_model.steps[i];
    for (int64_t k = 0; k < step->argument_count; ++k) {
      session->operands[k] = address_of(argument++, session, inputs, outputs);
    }
    int64_t variant = 0;
    void* const choice = &variant;
    if (step->choose != NULL) step->choose(&choice, dims, NULL, NULL, 0, 1);
    const int64_t start = times != NULL ? now_nanoseconds() : 0;
    status = hone_pool_run(session->pool, step->variants[variant], session->operands, dims, shared,
                           shared + hone_model.shared_bytes, hone_model.local_bytes);
    if (times != NULL) times[i] += now_nanoseconds() - start;
  }
  return status;
}

int model_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims) {
  return model_profile(session, inputs, outputs, dims, NULL);
}

int model_output_shape(int index, const int64_t* dims, int64_t* shape) {
  if (index < 0 || index >= hone_model.output_count || shape == NULL) return HONE_BAD_INPUT;
  const int status = check_dims(dims);
  void* const operand = shape;
  return status != HONE_OK ? status : hone_model.output_shapes[index](&operand, dims, NULL, NULL, 0, 1);
}

const char* model_error(int status) {
  switch (status) {
    case HONE_OK: return "success";
    case HONE_UNSUPPORTED_DEVICE: return "this processor lacks instructions that the library was built for";
    case HONE_DIMENSION_OUT_OF_RANGE:
      return "a dimension is outside the range that the library was built for";
    case HONE_BAD_INPUT: return "bad input: an index in a tensor is out of range, or an argument is invalid";
    case HONE_NO_MEMORY: return "out of memory, or a thread cannot start";
    default: return "unknown status";
  }
}

const char* model_manifest(void) { return hone_model.manifest; }
