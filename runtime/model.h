/* The C interface of a library. Linking puts the library's name in the place of each `model` prefix. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/model_abi.h"

extern const HoneModel hone_model;

/* Every kind of session starts with this. */
typedef struct SessionHead {
  int64_t fault; /* That of the first step to fail in the last run, or 0. */
} SessionHead;

/* These are in session.c, or for a DSP in arm64/stub.c, or for a GPU in cuda/session.c. */
typedef struct Session Session;
int hone_start_session(int threads, Session** out);
int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                     int64_t* times);
void model_destroy(Session* session);

/* These check their arguments, and are the same for all. */
int model_create(int threads, Session** out);
/* Adds each step's nanoseconds to its entry of `times`, unless that is null. */
int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times);
int hone_check_dims(const int64_t* dims);
int hone_check_call(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims);

static inline int64_t hone_step_runs(const HoneStep* step, const int64_t* dims) {
  int64_t runs = 1;
  void* const answer = &runs;
  if (step->when != NULL) step->when(&answer, dims, NULL, NULL, 0, 1);
  return runs;
}
