/* The C interface of a library. Linking replaces each `model` prefix with the library's name. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "runtime/model_abi.h"

/* The model as it was compiled for each kind of processor, the most demanding first, and then a null. */
extern const HoneModel* const hone_variants[];

/* The first variant that this processor can run, or else the last. */
const HoneModel* hone_chosen_variant(void);

static inline const HoneModel* hone_model(void) {
  return hone_variants[1] == NULL ? hone_variants[0] : hone_chosen_variant();
}

/* Every kind of session starts with this. */
typedef struct SessionHead {
  int64_t status;        /* The status of the current or the last run. HONE_BAD_INPUT before the first. */
  int64_t fault;         /* The index in HoneModel's `faults` of that run's first failure, or 0. */
  int64_t* dims;         /* That run's dimensions: the caller's, and then those found at run time. */
  uint64_t generator[2]; /* The random generator's initial state: the seed, and a count of runs. */
  int64_t resets;        /* The HoneReset bits that the next run must apply first. */
  int64_t positions;     /* How many positions the KV cache holds. */
} SessionHead;

enum HoneReset { HONE_RESET_STATE = 1, HONE_RESET_GENERATOR = 2 };

static inline int64_t hone_all_dims(void) { return hone_model()->dim_count + hone_model()->found_count; }

/* `dims` has room for `hone_all_dims`. */
static inline SessionHead hone_new_head(int64_t* dims) {
  return (SessionHead){
      .status = HONE_BAD_INPUT, .dims = dims, .resets = HONE_RESET_STATE | HONE_RESET_GENERATOR};
}

/* Only the first failure of a run is kept. */
static inline void hone_note_status(SessionHead* head, int status, int64_t fault) {
  if (head->status != HONE_OK || status == HONE_OK) return;
  head->status = status;
  head->fault = fault;
}

/* After a successful run, adds the run's positions to those that the KV cache holds. */
static inline void hone_keep_positions(SessionHead* head) {
  if (hone_model()->context.capacity > 0 && head->status == HONE_OK)
    head->positions = head->dims[hone_model()->context.total_dim];
}

/* Evaluates the block's `ending`, sets the found dimensions that it assigns, and returns the next block's
 * number. `read` is the value at the block's `read_offset`. */
int64_t hone_end_block(SessionHead* head, const HoneBlock* block, int64_t read);

/* These are in session.c, or for a DSP in arm64/stub.c, or for a GPU in cuda/session.c. */
typedef struct Session Session;
int hone_start_session(int threads, Session** out);
int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, int64_t* times);
void model_destroy(Session* session);

/* These check their arguments, and are shared by every kind of session. */
int model_create(int threads, Session** out);
/* Runs the model, and adds each step's nanoseconds to its entry of `times`, unless that is null. Unlike
 * model_run, it does not keep the run's positions in the KV cache. */
int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times);
int hone_check_dims(const int64_t* dims);
/* Checks a run's arguments, and sets the status and the dimensions in the session's head. */
int hone_begin_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims);

/* Evaluates a generated function of the dimensions, or returns `otherwise` if `function` is null. */
static inline int64_t hone_value_of(HonePhase function, const int64_t* dims, int64_t otherwise) {
  void* const answer = &otherwise;
  if (function != NULL) function(&answer, dims, NULL, NULL, 0, 1);
  return otherwise;
}
