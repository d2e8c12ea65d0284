#include "runtime/cuda/kernel.h"

_Static_assert(offsetof(HoneGpuKernel, local_bytes) == offsetof(HoneKernel, local_bytes),
               "the runner reads either");

/* A function gets more shared memory than this only by asking. */
enum { GRANTED_BYTES = 48 << 10 };

int hone_gpu_load(const HoneCuda* cuda, const HoneGpuKernel* kernel, void** handles) {
  void** module = &handles[kernel->first_handle];
  int result = cuda->load_module(module, kernel->ptx);
  if (result != 0) *module = NULL;
  for (int64_t i = 0; i < kernel->phase_count && result == 0; ++i) {
    const HoneGpuPhase* phase = &kernel->phases[i];
    result = cuda->find_function(&module[1 + i], *module, phase->entry);
    if (result == 0 && phase->block_bytes > GRANTED_BYTES) {
      result = cuda->set_function_attribute(
          module[1 + i], HONE_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)phase->block_bytes);
    }
  }
  return result;
}

int hone_gpu_launch(const HoneCuda* cuda, const HoneGpuKernel* kernel, void* const* handles,
                    const HoneGpuCall* call) {
  const void* parameters[HONE_GPU_MOST_PARAMETERS];
  const void** next = parameters;
  *next++ = &call->shared;
  *next++ = &call->status;
  for (int64_t i = 0; i < kernel->operand_count; ++i) *next++ = &call->operands[i];
  for (int64_t i = 0; i < kernel->dim_count; ++i) *next++ = &call->dims[i];

  int result = 0;
  for (int64_t i = 0; i < kernel->phase_count && result == 0; ++i) {
    const HoneGpuPhase* phase = &kernel->phases[i];
    int64_t blocks = 0;
    void* const answer = &blocks;
    phase->count_blocks(&answer, call->dims, NULL, NULL, 0, 1);
    if (blocks <= 0) continue;
    result =
        cuda->launch(handles[kernel->first_handle + 1 + i], (unsigned)blocks, 1, 1, (unsigned)phase->threads,
                     1, 1, (unsigned)phase->block_bytes, call->stream, (void**)parameters, NULL);
  }
  return result;
}

int hone_gpu_capture(const HoneCuda* cuda, void* stream, int (*enqueue)(void*), void* argument,
                     void** replay) {
  *replay = NULL;
  int result = cuda->begin_capture(stream, HONE_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  if (result != 0) return result;
  result = enqueue(argument);
  void* graph = NULL;
  const int ended = cuda->end_capture(stream, &graph);
  if (result == 0) result = ended;
  if (result == 0) result = cuda->instantiate(replay, graph, 0);
  if (result != 0) *replay = NULL;
  const int destroyed = ended == 0 ? cuda->destroy_graph(graph) : 0;
  return result != 0 ? result : destroyed;
}
