#include "runtime/cuda/kernel.h"

#include <stdbool.h>

_Static_assert(offsetof(HoneGpuKernel, local_bytes) == offsetof(HoneKernel, local_bytes),
               "the runner reads either");

/* A function must opt in to use more shared memory than this. */
enum { GRANTED_BYTES = 48 << 10 };

int hone_gpu_load(const HoneCuda* cuda, const HoneGpuKernel* kernel, void** handles) {
  void** module = &handles[kernel->first_handle];
  /* The driver rejects a cubin that is for another GPU or from a later CUDA. The PTX is the fallback. */
  const bool has_cubin = kernel->cubin != NULL && cuda->load_module(module, kernel->cubin) == 0;
  int result = has_cubin ? 0 : cuda->load_module(module, kernel->ptx);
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

static int submit(const HoneCuda* cuda, const HoneKernelNode* node, const HoneGpuCall* call) {
  HoneGpuGraph* graph = call->graph;
  if (graph == NULL) {
    return cuda->launch(node->function, node->blocks[0], 1, 1, node->threads[0], 1, 1, node->shared_bytes,
                        call->stream, node->parameters, NULL);
  }
  void* const before = graph->last_node;
  return cuda->add_kernel_node(&graph->last_node, graph->handle, before != NULL ? &before : NULL,
                               before != NULL ? 1 : 0, node);
}

int hone_gpu_launch(const HoneCuda* cuda, const HoneGpuKernel* kernel, void* const* handles,
                    const HoneGpuCall* call) {
  const void* parameters[HONE_GPU_MOST_PARAMETERS];
  const void** next = parameters;
  *next++ = &call->shared;
  *next++ = &call->status;
  *next++ = &call->counters;
  for (int64_t i = 0; i < kernel->operand_count; ++i) *next++ = &call->operands[i];
  for (int64_t i = 0; i < kernel->dim_count; ++i) *next++ = &call->dims[i];

  int result = 0;
  for (int64_t i = 0; i < kernel->phase_count && result == 0; ++i) {
    const HoneGpuPhase* phase = &kernel->phases[i];
    int64_t blocks = 0;
    void* const answer = &blocks;
    phase->count_blocks(&answer, call->dims, NULL, NULL, 0, 1);
    if (blocks <= 0) continue;
    const HoneKernelNode node = {handles[kernel->first_handle + 1 + i],
                                 {(unsigned)blocks, 1, 1},
                                 {(unsigned)phase->threads, 1, 1},
                                 (unsigned)phase->block_bytes,
                                 (void**)parameters};
    result = submit(cuda, &node, call);
  }
  return result;
}

int hone_gpu_record(const HoneCuda* cuda, int (*add)(void*, HoneGpuGraph*), void* argument, void** replay) {
  *replay = NULL;
  HoneGpuGraph graph = {NULL, NULL};
  int result = cuda->create_graph(&graph.handle, 0);
  if (result != 0) return result;
  result = add(argument, &graph);
  if (result == 0) result = cuda->instantiate(replay, graph.handle, 0);
  if (result != 0) *replay = NULL;
  return hone_cuda_first(result, cuda->destroy_graph(graph.handle));
}
