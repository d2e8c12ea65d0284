#include "runtime/model.h"

#include <stdbool.h>
#include <stddef.h>

#include "runtime/cpu.h"

enum { MAX_THREADS = 4096 };

static bool can_run(const HoneModel* variant) {
  return (hone_cpu_features() & variant->cpu_features) == variant->cpu_features;
}

static bool has_its_tiles(const HoneModel* variant) {
  return (variant->cpu_features & HONE_CPU_AMX) == 0 || hone_allow_tiles();
}

const HoneModel* hone_chosen_variant(void) {
  static const HoneModel* _Atomic chosen;
  if (chosen == NULL) {
    const HoneModel* const* variant = hone_variants;
    while (variant[1] != NULL && !(can_run(*variant) && has_its_tiles(*variant))) ++variant;
    chosen = *variant;
  }
  return chosen;
}

static int64_t new_positions(const int64_t* dims) {
  return hone_model()->context.new_dim < 0 ? 1 : dims[hone_model()->context.new_dim];
}

static bool is_total_given(void) { return hone_model()->context.total_dim < hone_model()->dim_count; }

/* `head->dims` are still those of the last run that got past this check. */
static int check_positions(const SessionHead* head, const int64_t* dims) {
  const HoneContext* context = &hone_model()->context;
  if (context->capacity == 0) return HONE_OK;
  const int64_t total = head->positions + new_positions(dims);
  if (total > context->capacity) return HONE_CONTEXT_FULL;
  if (is_total_given() && dims[context->total_dim] != total) return HONE_WRONG_POSITIONS;
  for (int64_t i = 0; head->positions > 0 && context->cache_dims >> i != 0; ++i) {
    if ((context->cache_dims >> i & 1) != 0 && dims[i] != head->dims[i]) return HONE_WRONG_POSITIONS;
  }
  return HONE_OK;
}

int hone_check_dims(const int64_t* dims) {
  if (hone_model()->dim_count > 0 && dims == NULL) return HONE_BAD_INPUT;
  const HoneContext* context = &hone_model()->context;
  if (context->capacity > 0 && (new_positions(dims) > context->capacity ||
                                (is_total_given() && dims[context->total_dim] > context->capacity)))
    return HONE_CONTEXT_FULL;
  for (int64_t i = 0; i < hone_model()->dim_count; ++i) {
    const HoneDimension* dim = &hone_model()->dims[i];
    if (dims[i] < dim->min || dims[i] > dim->max || dims[i] % dim->step != 0) {
      return HONE_DIMENSION_OUT_OF_RANGE;
    }
  }
  return hone_value_of(hone_model()->dims_agree, dims, 1) ? HONE_OK : HONE_DIMENSION_OUT_OF_RANGE;
}

/* An empty tensor needs no address. */
static bool lacks_a_tensor(const void* const* inputs, void* const* outputs, const int64_t* dims) {
  const int64_t input_count = hone_model()->input_count;
  const int64_t port_count = input_count + hone_model()->output_count;
  if ((inputs == NULL && input_count > 0) || outputs == NULL) return true;
  int64_t bytes[port_count];
  void* const operand = bytes;
  hone_model()->port_bytes(&operand, dims, NULL, NULL, 0, 1);
  for (int64_t i = 0; i < port_count; ++i) {
    if (bytes[i] > 0 && (i < input_count ? inputs[i] : outputs[i - input_count]) == NULL) return true;
  }
  return false;
}

/* Remembers a yes, because asking the processor takes microseconds in a virtual machine. */
static bool is_supported(void) {
  static _Atomic int is_known;
  if (is_known == 0 && can_run(hone_model())) is_known = 1;
  return is_known != 0;
}

int model_create(int threads, Session** out) {
  if (out == NULL) return HONE_BAD_INPUT;
  *out = NULL;
  if (threads < 0 || threads > MAX_THREADS) return HONE_BAD_INPUT;
  if (!is_supported()) return HONE_UNSUPPORTED_DEVICE;
  if (!has_its_tiles(hone_model())) return HONE_NO_TILES;
  return hone_start_session(threads == 0 ? (int)hone_model()->threads : threads, out);
}

int hone_begin_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims) {
  if (session == NULL) return HONE_BAD_INPUT;
  SessionHead* head = (SessionHead*)session;
  head->fault = 0;
  head->status = hone_check_dims(dims);
  if (head->status == HONE_OK) head->status = check_positions(head, dims);
  if (head->status == HONE_OK && lacks_a_tensor(inputs, outputs, dims)) head->status = HONE_BAD_INPUT;
  for (int64_t i = 0; head->status == HONE_OK && i < hone_all_dims(); ++i)
    head->dims[i] = i < hone_model()->dim_count ? dims[i] : hone_model()->dims[i].min;
  const HoneContext* context = &hone_model()->context;
  if (head->status == HONE_OK && context->capacity > 0 && !is_total_given())
    head->dims[context->total_dim] = head->positions + new_positions(dims);
  return (int)head->status;
}

/* A found dimension that is out of range sets the error status and is clamped. The run goes on, because
 * kernels are safe at any dimensions in range. */
int64_t hone_end_block(SessionHead* head, const HoneBlock* block, int64_t read) {
  int64_t values[1 + 2 * block->assignment_count];
  values[0] = read;
  void* const operand = values;
  block->ending(&operand, head->dims, NULL, NULL, 0, 1);
  for (int64_t k = 0; k < block->assignment_count; ++k) {
    const int64_t position = values[1 + 2 * k];
    const int64_t value = values[2 + 2 * k];
    const HoneDimension* dim = &hone_model()->dims[position];
    head->dims[position] = value < dim->min ? dim->min : value > dim->max ? dim->max : value;
    if (head->dims[position] == value) continue;
    hone_note_status(head, value < dim->min ? HONE_BAD_INPUT : HONE_EXTENT_TOO_LARGE,
                     hone_model()->fault_count - hone_all_dims() + position);
  }
  return values[0];
}

int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times) {
  const int status = hone_begin_run(session, inputs, outputs, dims);
  if (status != HONE_OK) return status;
  return (int)(((SessionHead*)session)->status = hone_run_session(session, inputs, outputs, times));
}

int model_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims) {
  const int status = model_profile(session, inputs, outputs, dims, NULL);
  if (status == HONE_OK) hone_keep_positions((SessionHead*)session);
  return status;
}

int model_output_shape(int index, const int64_t* dims, int64_t* shape) {
  if (index < 0 || index >= hone_model()->output_count || shape == NULL) return HONE_BAD_INPUT;
  if (!is_supported()) return HONE_UNSUPPORTED_DEVICE; /* Shapes are computed by generated code. */
  const int status = hone_check_dims(dims);
  void* const operand = shape;
  return status != HONE_OK ? status : hone_model()->output_shapes[index](&operand, dims, NULL, NULL, 0, 1);
}

int model_result_shape(const Session* session, int index, int64_t* shape) {
  const SessionHead* head = (const SessionHead*)session;
  if (head == NULL || head->status != HONE_OK || index < 0 || index >= hone_model()->output_count ||
      shape == NULL)
    return HONE_BAD_INPUT;
  void* const operand = shape;
  return hone_model()->output_shapes[hone_model()->output_count + index](&operand, head->dims, NULL, NULL, 0,
                                                                         1);
}

int model_rewind(Session* session, int64_t positions) {
  SessionHead* head = (SessionHead*)session;
  /* State other than the KV cache can only be reset, and cannot be rewound part of the way. */
  const bool has_other_state = hone_model()->state_bytes > (hone_model()->has_generator ? HONE_ALIGNMENT : 0);
  if (head == NULL || positions < 0 || positions > head->positions ||
      (has_other_state && positions != 0 && positions != head->positions))
    return HONE_BAD_INPUT;
  head->positions = positions;
  if (positions == 0) head->resets = HONE_RESET_STATE | HONE_RESET_GENERATOR;
  return HONE_OK;
}

int64_t model_positions(const Session* session) {
  return session != NULL ? ((const SessionHead*)session)->positions : 0;
}

int model_seed(Session* session, uint64_t seed) {
  if (session == NULL) return HONE_BAD_INPUT;
  ((SessionHead*)session)->generator[0] = seed;
  ((SessionHead*)session)->resets |= HONE_RESET_GENERATOR;
  return HONE_OK;
}

const char* model_error(int status) { return hone_status_text(status); }

const char* model_explain(const Session* session, int status) {
  const SessionHead* head = (const SessionHead*)session;
  const int64_t fault = head != NULL && status == head->status ? head->fault : 0;
  return fault != 0 ? hone_model()->faults[fault] : hone_status_text(status);
}

const char* model_manifest(void) { return hone_model()->manifest; }
