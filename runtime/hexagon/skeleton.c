/* The DSP's half of a library: the skeleton that FastRPC calls. dsp_calls.h has the calls. */
#include "runtime/dsp_calls.h"
#include "runtime/hexagon/power.h"
#include "runtime/system.h"

typedef struct Client {
  Session* session;
  int64_t* sizes; /* The bytes in each input, and then in each output. */
  int64_t* places;
  void** tensors;
  int64_t numbers[];
} Client;

static int open_client(uint64_t* handle) {
  Client* client = allocate_aligned(8, sizeof(Client) + 8 * (3 * port_count()));
  if (client == NULL) return FASTRPC_NO_MEMORY;
  int64_t* numbers = client->numbers;
  *client = (Client){NULL, numbers, numbers + port_count(), (void**)(numbers + 2 * port_count())};
  *handle = (uintptr_t)client;
  hone_vote_for_speed(client, true);
  return 0;
}

static Client* client_of(uint64_t handle) {
  return (Client*)(uintptr_t)handle; /* NOLINT(performance-no-int-to-ptr) */
}

/* Checks that the stub's manifest equals this skeleton's, because another build may have other tensors or
 * weights. */
static int start(Client* client, const int64_t* in, size_t in_bytes) {
  if (client->session != NULL) return HONE_BAD_INPUT;
  if (in_bytes != 8 + manifest_bytes()) return HONE_NO_SKELETON;
  for (size_t i = 8; i < in_bytes; ++i) {
    if (((const char*)in)[i] != hone_model()->manifest[i - 8]) return HONE_NO_SKELETON;
  }
  return model_create((int)in[0], &client->session);
}

static int run(const Client* client, char* in, size_t in_bytes, int64_t* out, size_t out_bytes) {
  const DspRequest* request = (const DspRequest*)in;
  const int64_t* dims = request->dims;
  SessionHead* head = (SessionHead*)client->session;
  if (head == NULL || in_bytes < sizeof(DspRequest) + 8 * hone_model()->dim_count ||
      hone_check_dims(dims) != HONE_OK)
    return HONE_BAD_INPUT;
  const RunLayout layout = lay_out_run(dims, client->sizes, client->places);
  if (in_bytes != layout.in_bytes || out_bytes != layout.out_bytes) return HONE_BAD_INPUT;
  for (int64_t port = 0; port < port_count(); ++port)
    client->tensors[port] = (port < hone_model()->input_count ? in : (char*)out) + client->places[port];
  for (int64_t step = 0; step < hone_model()->step_count; ++step) out[1 + step] = 0;
  head->resets |= request->resets;
  head->generator[0] = request->seed;
  head->positions = request->positions;
  const int status =
      model_profile(client->session, (const void* const*)client->tensors,
                    client->tensors + hone_model()->input_count, dims, request->is_timed ? out + 1 : NULL);
  for (int64_t i = 0; i < hone_all_dims(); ++i) out[1 + hone_model()->step_count + i] = head->dims[i];
  return status;
}

int model_skel_handle_invoke(uint64_t handle, uint32_t scalars, FastRpcArgument* arguments) {
  const uint32_t method = fastrpc_method(scalars);
  if (method == FASTRPC_OPEN) return open_client(&arguments[2].handle);
  if (method == FASTRPC_CLOSE) {
    model_destroy(client_of(arguments[0].handle)->session);
    hone_vote_for_speed(client_of(arguments[0].handle), false);
    free(client_of(arguments[0].handle));
    return 0;
  }
  if (method > DSP_RUN || scalars != fastrpc_scalars(method, 1, 1)) return FASTRPC_BAD_PARAMETER;
  int64_t* in = arguments[0].buffer.data;
  int64_t* out = arguments[1].buffer.data;
  const size_t in_bytes = arguments[0].buffer.bytes;
  const size_t out_bytes = arguments[1].buffer.bytes;
  if (in_bytes < 8 || out_bytes < 8) return FASTRPC_BAD_PARAMETER;
  Client* client = client_of(handle);
  const int status =
      method == DSP_START ? start(client, in, in_bytes) : run(client, (char*)in, in_bytes, out, out_bytes);
  const SessionHead* head = (const SessionHead*)client->session;
  *(DspOutcome*)out = (DspOutcome){status, head != NULL ? (int32_t)head->fault : 0};
  return 0;
}
