/* The parts of the CUDA driver API that hone uses, declared here so that nothing needs the toolkit. A test
 * checks each function and constant against cuda.h. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each is CALL(its name here, the driver's symbol, its parameters), and returns a CUresult. Handles are
 * `void*`, and device addresses uint64_t. */
#define HONE_CUDA_CALLS(CALL)                                                                                \
  CALL(init, cuInit, (unsigned))                                                                             \
  CALL(version, cuDriverGetVersion, (int*))                                                                  \
  CALL(error_name, cuGetErrorName, (int, const char**))                                                      \
  CALL(count_devices, cuDeviceGetCount, (int*))                                                              \
  CALL(find_device, cuDeviceGet, (int*, int))                                                                \
  CALL(device_attribute, cuDeviceGetAttribute, (int*, int, int))                                             \
  CALL(device_name, cuDeviceGetName, (char*, int, int))                                                      \
  CALL(device_uuid, cuDeviceGetUuid_v2, (void*, int))                                                        \
  CALL(retain_context, cuDevicePrimaryCtxRetain, (void**, int))                                              \
  CALL(release_context, cuDevicePrimaryCtxRelease_v2, (int))                                                 \
  CALL(current_context, cuCtxGetCurrent, (void**))                                                           \
  CALL(current_device, cuCtxGetDevice, (int*))                                                               \
  CALL(push_context, cuCtxPushCurrent_v2, (void*))                                                           \
  CALL(pop_context, cuCtxPopCurrent_v2, (void**))                                                            \
  CALL(allocate, cuMemAlloc_v2, (uint64_t*, size_t))                                                         \
  CALL(deallocate, cuMemFree_v2, (uint64_t))                                                                 \
  CALL(allocate_pinned, cuMemAllocHost_v2, (void**, size_t))                                                 \
  CALL(deallocate_pinned, cuMemFreeHost, (void*))                                                            \
  CALL(upload, cuMemcpyHtoDAsync_v2, (uint64_t, const void*, size_t, void*))                                 \
  CALL(download, cuMemcpyDtoHAsync_v2, (void*, uint64_t, size_t, void*))                                     \
  CALL(fill, cuMemsetD8Async, (uint64_t, unsigned char, size_t, void*))                                      \
  CALL(load_module, cuModuleLoadData, (void**, const void*))                                                 \
  CALL(unload_module, cuModuleUnload, (void*))                                                               \
  CALL(find_function, cuModuleGetFunction, (void**, void*, const char*))                                     \
  CALL(set_function_attribute, cuFuncSetAttribute, (void*, int, int))                                        \
  CALL(launch, cuLaunchKernel,                                                                               \
       (void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*, void**, void**)) \
  CALL(create_stream, cuStreamCreate, (void**, unsigned))                                                    \
  CALL(destroy_stream, cuStreamDestroy_v2, (void*))                                                          \
  CALL(synchronize, cuStreamSynchronize, (void*))                                                            \
  CALL(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int*))                                     \
  CALL(is_capturing, cuStreamIsCapturing, (void*, int*))                                                     \
  CALL(create_graph, cuGraphCreate, (void**, unsigned))                                                      \
  CALL(add_kernel_node, cuGraphAddKernelNode, (void**, void*, void* const*, size_t, const void*))            \
  CALL(instantiate, cuGraphInstantiateWithFlags, (void**, void*, unsigned long long))                        \
  CALL(destroy_graph, cuGraphDestroy, (void*))                                                               \
  CALL(upload_replay, cuGraphUpload, (void*, void*))                                                         \
  CALL(replay, cuGraphLaunch, (void*, void*))                                                                \
  CALL(destroy_replay, cuGraphExecDestroy, (void*))                                                          \
  CALL(create_event, cuEventCreate, (void**, unsigned))                                                      \
  CALL(destroy_event, cuEventDestroy_v2, (void*))                                                            \
  CALL(record_event, cuEventRecord, (void*, void*))                                                          \
  CALL(milliseconds_between, cuEventElapsedTime, (float*, void*, void*))

/* Each is NUMBER(its name in cuda.h, its value). Here its name starts with HONE_. */
#define HONE_CUDA_NUMBERS(NUMBER)                                   \
  NUMBER(CUDA_SUCCESS, 0)                                           \
  NUMBER(CUDA_ERROR_INVALID_VALUE, 1)                               \
  NUMBER(CUDA_ERROR_OUT_OF_MEMORY, 2)                               \
  NUMBER(CUDA_ERROR_NOT_INITIALIZED, 3)                             \
  NUMBER(CUDA_ERROR_STUB_LIBRARY, 34)                               \
  NUMBER(CUDA_ERROR_NO_DEVICE, 100)                                 \
  NUMBER(CUDA_ERROR_INVALID_DEVICE, 101)                            \
  NUMBER(CUDA_ERROR_INVALID_CONTEXT, 201)                           \
  NUMBER(CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                         \
  NUMBER(CUDA_ERROR_INVALID_PTX, 218)                               \
  NUMBER(CUDA_ERROR_JIT_COMPILER_NOT_FOUND, 221)                    \
  NUMBER(CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                   \
  NUMBER(CUDA_ERROR_INVALID_HANDLE, 400)                            \
  NUMBER(CUDA_ERROR_ILLEGAL_STATE, 401)                             \
  NUMBER(CUDA_ERROR_NOT_FOUND, 500)                                 \
  NUMBER(CUDA_ERROR_NOT_READY, 600)                                 \
  NUMBER(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                           \
  NUMBER(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                   \
  NUMBER(CUDA_ERROR_LAUNCH_FAILED, 719)                             \
  NUMBER(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)                    \
  NUMBER(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                \
  NUMBER(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)              \
  NUMBER(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                     \
  NUMBER(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)          \
  NUMBER(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)          \
  NUMBER(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97) \
  NUMBER(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)        \
  NUMBER(CU_STREAM_NON_BLOCKING, 1)                                 \
  NUMBER(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                         \
  NUMBER(CU_STREAM_CAPTURE_STATUS_NONE, 0)

#define HONE_CUDA_ENUMERATOR(name, value) HONE_##name = (value),
enum { HONE_CUDA_NUMBERS(HONE_CUDA_ENUMERATOR) };

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define HONE_CUDA_MEMBER(name, symbol, parameters) int(*name) parameters;
typedef struct HoneCuda {
  HONE_CUDA_CALLS(HONE_CUDA_MEMBER)
} HoneCuda;

/* A CUDA_KERNEL_NODE_PARAMS_v1, which the unversioned cuGraphAddKernelNode takes. CUDA 11 has no other
 * version. */
typedef struct HoneKernelNode {
  void* function;
  unsigned blocks[3];
  unsigned threads[3];
  unsigned shared_bytes;
  void** parameters;
  void** extra;
} HoneKernelNode;

/* Returns the driver's function with this symbol, or null. */
typedef void* (*HoneCudaFinder)(const char* symbol);

/* Fills in `cuda` from libcuda.so.1, or from `finder` if that is not null, and calls cuInit. Returns a
 * HoneStatus. */
int hone_cuda_open(HoneCuda* cuda, HoneCudaFinder finder);

/* A CUresult as a HoneStatus. */
int hone_cuda_status(int result);

/* Returns the earlier CUresult if it is a failure, and otherwise the later one. */
static inline int hone_cuda_first(int earlier, int later) { return earlier != 0 ? earlier : later; }

/* Pushes the context, switches this thread to the relaxed capture mode, and saves its previous mode in
 * `mode`. In CUDA's default mode, while any thread captures a stream, another thread that allocates or
 * synchronises fails and also breaks that capture. Returns a CUresult. */
int hone_cuda_enter(const HoneCuda* cuda, void* context, int* mode);
/* Undoes hone_cuda_enter. Returns the first failure among `result` and its own calls. */
int hone_cuda_leave(const HoneCuda* cuda, int mode, int result);

/* Finds the compute capability: 86 for sm_86. Returns a CUresult. */
int hone_cuda_capability(const HoneCuda* cuda, int device, int* capability);

#ifdef __cplusplus
}
#endif
