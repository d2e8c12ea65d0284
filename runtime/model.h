/* The C interface of a library. Linking puts the library's name in the place of each `model` prefix. */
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
  int64_t status;        /* Of the run in progress or the last one. HONE_BAD_INPUT before the first. */
  int64_t fault;         /* That of the first step to fail in it, or 0. */
  int64_t* dims;         /* Its dimensions, both given and found. */
  uint64_t generator[2]; /* What the generator starts as. */
  int64_t resets;        /* Those of HoneReset that the next run must make first. */
  int64_t positions;     /* That its cache holds. */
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

/* After a run that has succeeded, the cache holds its positions too. */
static inline void hone_keep_positions(SessionHead* head) {
  if (hone_model()->context.capacity > 0 && head->status == HONE_OK)
    head->positions = head->dims[hone_model()->context.total_dim];
}

/* Sets the found dimensions that the block's ending gives, and returns the number of the next block. */
int64_t hone_end_block(SessionHead* head, const HoneBlock* block, int64_t read);

/* These are in session.c, or for a DSP in arm64/stub.c, or for a GPU in cuda/session.c. */
typedef struct Session Session;
int hone_start_session(int threads, Session** out);
int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, int64_t* times);
void model_destroy(Session* session);

/* These check their arguments, and are the same for all. */
int model_create(int threads, Session** out);
/* Adds each step's nanoseconds to its entry of `times`, unless that is null. A cache keeps none of its
 * positions. */
int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times);
int hone_check_dims(const int64_t* dims);
/* Checks a run's arguments, and starts the head's record of it. */
int hone_begin_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims);

/* What a function of the dimensions writes, or `otherwise` if there is no function. */
static inline int64_t hone_value_of(HonePhase function, const int64_t* dims, int64_t otherwise) {
  void* const answer = &otherwise;
  if (function != NULL) function(&answer, dims, NULL, NULL, 0, 1);
  return otherwise;
}
