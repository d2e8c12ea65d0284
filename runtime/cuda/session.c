/* A session that launches the model's kernels on a GPU.
 *
 * Replaying a CUDA graph is cheaper than launching each kernel, but a graph has its addresses and dimensions
 * built in. So the session remembers the last few sets of those (the "keys"), and builds a graph for a key
 * when it comes a second time. With the keys A, A, B, A, the first run launches kernels, the second builds
 * and replays a graph, the third launches kernels, and the fourth replays. A model with fixed shapes gets the
 * graph for the session's own buffers when the session is created.
 *
 * A model with several basic blocks uses no graph: the host picks the next block, and waits for the GPU
 * whenever that needs a computed value. Nor does a decoder, whose positions change with every run, or a model
 * with state or a random generator. */
#include "runtime/cuda/ports.h"
#include "runtime/cuda/resident.h"
#include "runtime/model.h"
#include "runtime/system.h"

enum { REMEMBERED = 8 };

typedef struct Replay {
  uint64_t* key; /* The ports' addresses, and then the dimensions. */
  void* graph;
} Replay;

struct Session {
  SessionHead head;
  HoneResident* resident;
  const HoneCuda* cuda;
  void* stream;
  void* events[2];
  int capture_mode; /* The calling thread's mode, to restore on leaving the context. */
  /* The start of one device allocation: a status word for each fault, the counters, the arena, the scratch,
   * and the ports. */
  uint64_t status;
  uint64_t arena;
  HonePorts ports;
  uint64_t* key; /* The key of the call in progress. */
  uint64_t* operands;

  int32_t* statuses;          /* A pinned copy of the status words. The ports' pinned buffer follows it. */
  Replay replays[REMEMBERED]; /* The first is never evicted. */
  int64_t replaced;
  /* Whether runs are queued whose statuses are unread, and how many positions no such run has written. */
  bool has_unfinished_runs;
  int64_t finished_positions;
  uint64_t words[];
};

static int64_t port_count(void) { return hone_model()->input_count + hone_model()->output_count; }
static bool can_replay(void) {
  const HoneModel* model = hone_model();
  return model->block_count == 1 && model->context.capacity == 0 && model->state_bytes == 0 &&
         !model->has_generator;
}
static int64_t status_bytes(void) { return hone_model()->fault_count * (int64_t)sizeof(int32_t); }
static int64_t key_length(void) { return port_count() + hone_model()->dim_count; }

static uint64_t address_of(const Session* session, const HoneArgument* argument) {
  const int64_t offset = argument->offset + hone_value_of(argument->shift, session->head.dims, 0);
  switch (argument->base) {
    case HONE_BASE_WEIGHTS: return session->resident->weights + offset;
    case HONE_BASE_ARENA: return session->arena + offset;
    case HONE_BASE_INPUT: return session->key[argument->port] + offset;
    default: return session->key[hone_model()->input_count + argument->port] + offset;
  }
}

static int add_time(const Session* session, int64_t* nanoseconds) {
  float milliseconds = 0;
  int result = session->cuda->record_event(session->events[1], session->stream);
  if (result == 0) result = session->cuda->synchronize(session->stream);
  if (result == 0)
    result = session->cuda->milliseconds_between(&milliseconds, session->events[0], session->events[1]);
  *nanoseconds += (int64_t)(milliseconds * 1e6);
  return result;
}

static int launch_block(Session* session, const HoneBlock* block, void* stream, HoneGpuGraph* graph,
                        int64_t* times) {
  HoneGpuCall call = {session->arena + hone_model()->arena_bytes,
                      session->status,
                      session->arena - HONE_GPU_COUNTER_BYTES,
                      session->operands,
                      session->head.dims,
                      stream,
                      graph};
  const HoneArgument* argument = hone_model()->arguments + block->first_argument;
  int result = 0;
  for (int64_t i = block->first_step; i < block->end_step && result == 0; ++i) {
    const HoneStep* step = &hone_model()->steps[i];
    for (int64_t k = 0; k < step->argument_count; ++k) session->operands[k] = address_of(session, argument++);
    if (!hone_value_of(step->when, call.dims, 1)) continue;
    const HoneGpuKernel* kernel = (const HoneGpuKernel*)step->kernel;
    call.status = session->status + step->fault * sizeof(int32_t);
    if (times != NULL) result = session->cuda->record_event(session->events[0], stream);
    if (result == 0) result = hone_gpu_launch(session->cuda, kernel, session->resident->handles, &call);
    if (result == 0 && times != NULL) result = add_time(session, &times[i]);
  }
  return result;
}

/* Waits for the stream, records the kernels' first failure in the session's head, and clears the status
 * words. */
static int collect_statuses(Session* session, void* stream) {
  const HoneCuda* cuda = session->cuda;
  int result = cuda->download(session->statuses, session->status, status_bytes(), stream);
  result = hone_cuda_first(result, cuda->synchronize(stream));
  bool has_failed = false;
  for (int64_t fault = 0; fault < hone_model()->fault_count && result == 0; ++fault) {
    hone_note_status(&session->head, session->statuses[fault], fault);
    has_failed = has_failed || session->statuses[fault] != HONE_OK;
  }
  if (result == 0 && has_failed) result = cuda->fill(session->status, 0, status_bytes(), stream);
  return result == 0 && has_failed ? cuda->synchronize(stream) : result;
}

static int reset(Session* session, void* stream) {
  SessionHead* head = &session->head;
  int result = 0;
  if ((head->resets & HONE_RESET_STATE) != 0 && hone_model()->state_bytes > 0)
    result = session->cuda->fill(session->arena, 0, hone_model()->state_bytes, stream);
  if (result == 0 && (head->resets & HONE_RESET_GENERATOR) != 0 && hone_model()->has_generator)
    result = session->cuda->upload(session->arena, head->generator, sizeof(head->generator), stream);
  head->resets = 0;
  return result;
}

static int launch_steps(Session* session, void* stream, int64_t* times) {
  int result = reset(session, stream);
  for (int64_t next = 0; next < hone_model()->block_count && result == 0;) {
    const HoneBlock* block = &hone_model()->blocks[next];
    if (block->needs_success) result = collect_statuses(session, stream);
    if (block->needs_success && session->head.status != HONE_OK) break;
    if (result == 0) result = launch_block(session, block, stream, NULL, times);
    int64_t read = 0;
    if (result == 0 && block->read_offset >= 0) {
      result = session->cuda->download(&read, session->arena + block->read_offset, sizeof(read), stream);
      result = hone_cuda_first(result, collect_statuses(session, stream));
    }
    next = hone_end_block(&session->head, block, read);
  }
  return result;
}

static int add_steps(void* session, HoneGpuGraph* graph) {
  return launch_block(session, hone_model()->blocks, NULL, graph, NULL);
}

static Replay* find_replay(Session* session) {
  for (Replay* replay = session->replays; replay != session->replays + REMEMBERED; ++replay) {
    int64_t same = 0;
    while (same < key_length() && replay->key[same] == session->key[same]) ++same;
    if (same == key_length()) return replay;
  }
  return NULL;
}

static int remember(const Session* session, Replay* replay) {
  for (int64_t i = 0; i < key_length(); ++i) replay->key[i] = session->key[i];
  void* graph = replay->graph;
  replay->graph = NULL;
  return graph != NULL ? session->cuda->destroy_replay(graph) : 0;
}

static int enqueue(Session* session, void* stream) {
  if (!can_replay()) return launch_steps(session, stream, NULL);
  Replay* replay = find_replay(session);
  if (replay == NULL) {
    const int result = remember(session, &session->replays[1 + session->replaced++ % (REMEMBERED - 1)]);
    return result != 0 ? result : launch_steps(session, stream, NULL);
  }
  const int result =
      replay->graph == NULL ? hone_gpu_record(session->cuda, add_steps, session, &replay->graph) : 0;
  return result != 0 ? result : session->cuda->replay(replay->graph, stream);
}

static void set_key(Session* session, const uint64_t* inputs, const uint64_t* outputs, const int64_t* dims) {
  uint64_t* next = session->key;
  for (int64_t i = 0; i < hone_model()->input_count; ++i) *next++ = inputs[i];
  for (int64_t i = 0; i < hone_model()->output_count; ++i) *next++ = outputs[i];
  for (int64_t i = 0; i < hone_model()->dim_count; ++i) *next++ = dims[i];
}

static void use_own_places(Session* session, const int64_t* dims) {
  const uint64_t* places = session->ports.places;
  set_key(session, places, places + hone_model()->input_count, dims);
}

static int leave_context(const Session* session, int result) {
  return hone_cuda_leave(session->cuda, session->capture_mode, result);
}

/* Waits for the stream, leaves the context, and returns a HoneStatus: the driver's failure, or else the
 * kernels'. */
static int conclude(Session* session, void* stream, int result) {
  result = leave_context(session, hone_cuda_first(result, collect_statuses(session, stream)));
  return result != 0 ? hone_cuda_status(result) : (int)session->head.status;
}

static int pin_memory(Session* session, int64_t port_bytes) {
  HonePorts* ports = &session->ports;
  ports->pinned_bytes = port_bytes < HONE_MOST_PINNED_BYTES ? port_bytes : HONE_MOST_PINNED_BYTES;
  void* memory = NULL;
  const int result =
      session->cuda->allocate_pinned(&memory, hone_aligned(status_bytes()) + ports->pinned_bytes);
  if (result != 0) return result;
  session->statuses = memory;
  ports->pinned = (char*)memory + hone_aligned(status_bytes());
  return 0;
}

static int furnish(Session* session) {
  const HoneCuda* cuda = session->cuda;
  uint64_t* places = session->ports.places;
  const int64_t zeros = hone_aligned(status_bytes()) + HONE_GPU_COUNTER_BYTES;
  const int64_t before_ports = zeros + hone_model()->arena_bytes + hone_model()->shared_bytes;
  int64_t port_bytes = 0;
  for (int64_t i = 0; i < port_count(); ++i) {
    places[i] = before_ports + port_bytes;
    port_bytes += hone_aligned(hone_gpu_model.port_bytes[i]);
  }
  int result = cuda->create_stream(&session->stream, HONE_CU_STREAM_NON_BLOCKING);
  if (result == 0) result = cuda->create_event(&session->events[0], 0);
  if (result == 0) result = cuda->create_event(&session->events[1], 0);
  if (result == 0) result = pin_memory(session, port_bytes);
  if (result == 0) result = cuda->allocate(&session->status, before_ports + port_bytes);
  if (result != 0) return result;
  session->arena = session->status + zeros;
  for (int64_t i = 0; i < port_count(); ++i) places[i] += session->status;
  result = cuda->fill(session->status, 0, zeros, session->stream);
  if (result == 0 && hone_model()->dim_count == 0 && can_replay()) {
    use_own_places(session, NULL);
    remember(session, session->replays);
    result = hone_gpu_record(cuda, add_steps, session, &session->replays[0].graph);
    if (result == 0) result = cuda->upload_replay(session->replays[0].graph, session->stream);
  }
  return hone_cuda_first(result, cuda->synchronize(session->stream));
}

static bool is_inherited(const Session* session) { return session->resident->process != process_id(); }

/* Returns a HoneStatus. */
static int enter_context(Session* session) {
  if (is_inherited(session)) return HONE_GPU_FAILED;
  return hone_cuda_status(hone_cuda_enter(session->cuda, session->resident->context, &session->capture_mode));
}

void model_destroy(Session* session) {
  if (session == NULL) return;
  const HoneCuda* cuda = session->cuda;
  if (enter_context(session) == HONE_OK) {
    for (int i = 0; i < REMEMBERED; ++i) remember(session, &session->replays[i]);
    for (int i = 0; i < 2 && session->events[i] != NULL; ++i) cuda->destroy_event(session->events[i]);
    if (session->stream != NULL) cuda->destroy_stream(session->stream);
    if (session->arena != 0) cuda->deallocate(session->status);
    if (session->statuses != NULL) cuda->deallocate_pinned(session->statuses);
    leave_context(session, 0);
  }
  if (!is_inherited(session)) hone_release_resident(session->resident);
  free(session);
}

int hone_start_session(int threads, Session** out) {
  (void)threads;
  const int64_t words =
      2 * port_count() + (1 + REMEMBERED) * key_length() + hone_model()->most_arguments + hone_all_dims();
  Session* session = allocate_zeros(sizeof(Session) + words * sizeof(uint64_t));
  if (session == NULL) return HONE_NO_MEMORY;
  int status = hone_acquire_resident(&session->resident);
  if (status != HONE_OK) {
    free(session);
    return status;
  }
  session->cuda = &session->resident->cuda;
  session->ports = (HonePorts){hone_model()->input_count, port_count(), session->words,
                               (int64_t*)session->words + port_count()};
  session->key = session->words + 2 * port_count();
  for (int i = 0; i < REMEMBERED; ++i) session->replays[i].key = session->key + (1 + i) * key_length();
  session->operands = session->key + (1 + REMEMBERED) * key_length();
  session->head = hone_new_head((int64_t*)session->operands + hone_model()->most_arguments);

  status = enter_context(session);
  if (status == HONE_OK) status = hone_cuda_status(leave_context(session, furnish(session)));
  if (status == HONE_OK) *out = session;
  if (status != HONE_OK) model_destroy(session);
  return status;
}

int hone_run_session(Session* session, const void* const* inputs, void* const* outputs, int64_t* times) {
  const int64_t* dims = session->head.dims;
  void* const stream = session->stream;
  int status = enter_context(session);
  if (status != HONE_OK) return status;
  void* const sizes = session->ports.bytes;
  hone_model()->port_bytes(&sizes, dims, NULL, NULL, 0, 1);
  use_own_places(session, dims);
  int result = hone_upload_inputs(session->cuda, &session->ports, inputs, stream);
  if (result == 0) result = times != NULL ? launch_steps(session, stream, times) : enqueue(session, stream);
  if (result == 0) result = hone_download_outputs(session->cuda, &session->ports, outputs, stream);
  status = conclude(session, stream, result);
  if (status == HONE_OK) hone_deliver_outputs(&session->ports, outputs);
  return status;
}

int model_run_device(Session* session, const void* const* inputs, void* const* outputs, const int64_t* dims,
                     void* stream) {
  int status = hone_begin_run(session, inputs, outputs, dims);
  if (status != HONE_OK) return status;
  set_key(session, (const uint64_t*)inputs, (const uint64_t*)outputs, dims);
  for (int64_t i = 0; i < port_count(); ++i) {
    if (session->key[i] % HONE_GPU_ALIGNMENT != 0) return HONE_BAD_INPUT;
  }
  const HoneCuda* cuda = session->cuda;
  status = enter_context(session);
  if (status != HONE_OK) return status;
  /* If the caller is capturing the stream into its own graph, launch the kernels one by one. */
  int capturing = HONE_CU_STREAM_CAPTURE_STATUS_NONE;
  int result = cuda->is_capturing(stream, &capturing);
  if (result == 0 && capturing != HONE_CU_STREAM_CAPTURE_STATUS_NONE && !can_replay()) {
    leave_context(session, 0);
    return HONE_BAD_INPUT;
  }
  if (result == 0)
    result = capturing == HONE_CU_STREAM_CAPTURE_STATUS_NONE ? enqueue(session, stream)
                                                             : launch_steps(session, stream, NULL);
  result = leave_context(session, result);
  if (!session->has_unfinished_runs || session->head.positions < session->finished_positions)
    session->finished_positions = session->head.positions;
  session->has_unfinished_runs = true;
  if (result == 0) hone_keep_positions(&session->head);
  return result != 0 ? hone_cuda_status(result) : (int)session->head.status;
}

int model_finish(Session* session, void* stream) {
  if (session == NULL) return HONE_BAD_INPUT;
  int status = enter_context(session);
  /* `model_run_device` has already returned any failure that the host detected. */
  session->head.status = HONE_OK;
  if (status == HONE_OK) status = conclude(session, stream, 0);
  if (status != HONE_OK && session->has_unfinished_runs &&
      session->finished_positions < session->head.positions)
    session->head.positions = session->finished_positions;
  session->has_unfinished_runs = false;
  return status;
}
