/* The CPU's half of a DSP library: a session that forwards each run to the model's FastRPC skeleton. */
#include "runtime/arm64/dsp.h"
#include "runtime/dsp_calls.h"
#include "runtime/system.h"

struct Session {
  SessionHead head;
  HoneDsp dsp;
  /* The creator's pid. A forked child inherits the handle and the buffers, and must not use or free them. */
  int process;
  char* in; /* Both buffers have room for the largest dimensions. */
  char* out;
  int64_t* sizes; /* The bytes in each input, and then in each output. */
  int64_t* places;
  int64_t numbers[];
};

static int call(Session* session, uint32_t method, RunLayout layout) {
  FastRpcArgument arguments[] = {{.buffer = {session->in, layout.in_bytes}},
                                 {.buffer = {session->out, layout.out_bytes}}};
  if (session->dsp.invoke(session->dsp.handle, fastrpc_scalars(method, 1, 1), arguments) != 0)
    return HONE_DSP_FAILED;
  const DspOutcome* outcome = (const DspOutcome*)session->out;
  session->head.fault = outcome->fault;
  return outcome->status;
}

static int start(Session* session, int threads) {
  int64_t* largest = session->head.dims;
  for (int64_t i = 0; i < hone_model()->dim_count; ++i) largest[i] = hone_model()->dims[i].max;
  const RunLayout most = lay_out_run(largest, session->sizes, session->places);
  const RunLayout greeting = {8 + manifest_bytes(), 8};
  session->in = hone_dsp_allocate(&session->dsp, most.in_bytes + greeting.in_bytes);
  session->out = hone_dsp_allocate(&session->dsp, most.out_bytes);
  if (session->in == NULL || session->out == NULL) return HONE_NO_MEMORY;
  *(int64_t*)session->in = threads;
  __builtin_memcpy(session->in + 8, hone_model()->manifest, greeting.in_bytes - 8);
  return call(session, DSP_START, greeting);
}

void model_destroy(Session* session) {
  if (session == NULL) return;
  if (session->process == process_id()) {
    if (session->in != NULL) session->dsp.release(session->in);
    if (session->out != NULL) session->dsp.release(session->out);
    hone_dsp_close(&session->dsp);
  }
  free(session);
}

int hone_start_session(int threads, Session** out) {
  Session* session = allocate_aligned(64, sizeof(Session) + 8 * (2 * port_count() + hone_all_dims()));
  if (session == NULL) return HONE_NO_MEMORY;
  *session = (Session){.head = hone_new_head(session->numbers + 2 * port_count()),
                       .process = process_id(),
                       .sizes = session->numbers,
                       .places = session->numbers + port_count()};
  int status = hone_dsp_open(&session->dsp, hone_model()->skeleton, hone_model()->dsp_version);
  if (status == HONE_OK) status = start(session, threads);
  if (status == HONE_OK) {
    *out = session;
  } else {
    model_destroy(session);
  }
  return status;
}

int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, int64_t* times) {
  if (session->process != process_id()) return HONE_DSP_FAILED;
  SessionHead* head = &session->head;
  const RunLayout layout = lay_out_run(head->dims, session->sizes, session->places);
  DspRequest* request = (DspRequest*)session->in;
  *request = (DspRequest){times != NULL, head->resets, head->generator[0], head->positions};
  head->resets = 0;
  for (int64_t i = 0; i < hone_model()->dim_count; ++i) request->dims[i] = head->dims[i];
  int64_t port = 0;
  for (; port < hone_model()->input_count; ++port)
    __builtin_memcpy(session->in + session->places[port], inputs[port], session->sizes[port]);

  const int status = call(session, DSP_RUN, layout);
  if (status != HONE_OK) return status;
  for (int64_t i = 0; times != NULL && i < hone_model()->step_count; ++i)
    times[i] += ((int64_t*)session->out)[1 + i];
  for (int64_t i = 0; i < hone_all_dims(); ++i)
    head->dims[i] = ((int64_t*)session->out)[1 + hone_model()->step_count + i];
  for (int64_t i = 0; i < hone_model()->output_count; ++i, ++port)
    __builtin_memcpy(outputs[i], session->out + session->places[port], session->sizes[port]);
  return HONE_OK;
}
