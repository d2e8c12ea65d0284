#include "runtime/cuda/driver.h"

#include "runtime/dynamic_loader.h"
#include "runtime/kernel_abi.h"

int hone_cuda_open(HoneCuda* cuda, HoneCudaFinder finder) {
  /* The driver starts threads, so it is never unloaded. */
  void* library = finder == NULL ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (finder == NULL && library == NULL) return HONE_NO_DRIVER;
#define FIND(name, symbol, parameters)                                     \
  cuda->name = finder != NULL ? finder(#symbol) : dlsym(library, #symbol); \
  if (cuda->name == NULL) return HONE_OLD_DRIVER;
  HONE_CUDA_CALLS(FIND)
  return hone_cuda_status(cuda->init(0));
}

int hone_cuda_status(int result) {
  switch (result) {
    case HONE_CUDA_SUCCESS: return HONE_OK;
    case HONE_CUDA_ERROR_OUT_OF_MEMORY: return HONE_NO_MEMORY;
    case HONE_CUDA_ERROR_STUB_LIBRARY:
    case HONE_CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case HONE_CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return HONE_NO_DRIVER;
    case HONE_CUDA_ERROR_NO_DEVICE:
    case HONE_CUDA_ERROR_INVALID_DEVICE: return HONE_NO_GPU;
    case HONE_CUDA_ERROR_NO_BINARY_FOR_GPU: return HONE_UNSUPPORTED_DEVICE;
    case HONE_CUDA_ERROR_UNSUPPORTED_PTX_VERSION: return HONE_OLD_DRIVER;
    default: return HONE_GPU_FAILED;
  }
}

static int pop_context(const HoneCuda* cuda, int result) {
  void* popped = NULL;
  return hone_cuda_first(result, cuda->pop_context(&popped));
}

int hone_cuda_enter(const HoneCuda* cuda, void* context, int* mode) {
  int result = cuda->push_context(context);
  if (result != 0) return result;
  *mode = HONE_CU_STREAM_CAPTURE_MODE_RELAXED;
  result = cuda->exchange_capture_mode(mode);
  return result != 0 ? pop_context(cuda, result) : 0;
}

int hone_cuda_leave(const HoneCuda* cuda, int mode, int result) {
  return pop_context(cuda, hone_cuda_first(result, cuda->exchange_capture_mode(&mode)));
}

int hone_cuda_capability(const HoneCuda* cuda, int device, int* capability) {
  int major = 0;
  int minor = 0;
  int result = cuda->device_attribute(&major, HONE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (result == 0)
    result = cuda->device_attribute(&minor, HONE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  *capability = 10 * major + minor;
  return result;
}
