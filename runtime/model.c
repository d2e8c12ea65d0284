#include "runtime/model.h"

#include <stdbool.h>
#include <stddef.h>

#include "runtime/cpu.h"

enum { MAX_THREADS = 4096 };

int hone_check_dims(const int64_t* dims) {
  if (hone_model.dim_count > 0 && dims == NULL) return HONE_BAD_INPUT;
  for (int64_t i = 0; i < hone_model.dim_count; ++i) {
    const HoneDimension* dim = &hone_model.dims[i];
    if (dims[i] < dim->min || dims[i] > dim->max || dims[i] % dim->step != 0) {
      return HONE_DIMENSION_OUT_OF_RANGE;
    }
  }
  return HONE_OK;
}

/* An empty tensor needs no address. */
static bool lacks_a_tensor(const void* const* inputs, void* const* outputs, const int64_t* dims) {
  const int64_t input_count = hone_model.input_count;
  const int64_t port_count = input_count + hone_model.output_count;
  if ((inputs == NULL && input_count > 0) || outputs == NULL) return true;
  int64_t bytes[port_count];
  void* const operand = bytes;
  hone_model.port_bytes(&operand, dims, NULL, NULL, 0, 1);
  for (int64_t i = 0; i < port_count; ++i) {
    if (bytes[i] > 0 && (i < input_count ? inputs[i] : outputs[i - input_count]) == NULL) return true;
  }
  return false;
}

int model_create(int threads, Session** out) {
  if (out == NULL) return HONE_BAD_INPUT;
  *out = NULL;
  if (threads < 0 || threads > MAX_THREADS) return HONE_BAD_INPUT;
  if ((hone_cpu_features() & hone_model.cpu_features) != hone_model.cpu_features) {
    return HONE_UNSUPPORTED_DEVICE;
  }
  if ((hone_model.cpu_features & HONE_CPU_AMX) != 0 && !hone_allow_tiles()) return HONE_NO_TILES;
  return hone_start_session(threads == 0 ? (int)hone_model.threads : threads, out);
}

int hone_check_call(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims) {
  if (session == NULL) return HONE_BAD_INPUT;
  ((SessionHead*)session)->fault = 0;
  const int status = hone_check_dims(dims);
  return status == HONE_OK && lacks_a_tensor(inputs, outputs, dims) ? HONE_BAD_INPUT : status;
}

int model_profile(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                  int64_t* times) {
  const int status = hone_check_call(session, inputs, outputs, dims);
  return status != HONE_OK ? status : hone_run_session(session, inputs, outputs, dims, times);
}

int model_run(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims) {
  return model_profile(session, inputs, outputs, dims, NULL);
}

int model_output_shape(int index, const int64_t* dims, int64_t* shape) {
  if (index < 0 || index >= hone_model.output_count || shape == NULL) return HONE_BAD_INPUT;
  const int status = hone_check_dims(dims);
  void* const operand = shape;
  return status != HONE_OK ? status : hone_model.output_shapes[index](&operand, dims, NULL, NULL, 0, 1);
}

const char* model_error(int status) { return hone_status_text(status); }

const char* model_explain(const Session* session, int status) {
  const int64_t fault =
      session != NULL && status == HONE_BAD_INPUT ? ((const SessionHead*)session)->fault : 0;
  return fault != 0 ? hone_model.faults[fault] : hone_status_text(status);
}

const char* model_manifest(void) { return hone_model.manifest; }
