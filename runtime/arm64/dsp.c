#include "runtime/arm64/dsp.h"

#include "runtime/dynamic_loader.h"
#include "runtime/kernel_abi.h"

enum { COMPUTE_DSP = 3, SET_THREAD_PARAMETERS = 1, ALLOW_UNSIGNED_MODULES = 2, GET_DSP_INFO = 2 };
enum { CONTROL_LATENCY = 1, KEEP_CPU_AWAKE = 1, LATENCY_MICROSECONDS = 100, OLDEST_VERSION = 66 };
enum { VECTOR_UNITS = 3, ARCHITECTURE_VERSION = 6, SYSTEM_HEAP = 25, CACHED = 1, STACK_BYTES = 256 << 10 };

typedef int (*Control)(uint32_t request, void* data, uint32_t bytes);

int hone_dsp_open(HoneDsp* dsp, const char* skeleton, int64_t version) {
  /* libcdsprpc.so starts threads that outlive every handle, so it is never unloaded. */
  void* library = dlopen("libcdsprpc.so", RTLD_NOW | RTLD_NODELETE);
  *dsp = (HoneDsp){.library = library};
  if (library == NULL) return HONE_NO_FASTRPC;
  int (*open)(const char*, uint64_t*) = dlsym(library, "remote_handle64_open");
  dsp->invoke = dlsym(library, "remote_handle64_invoke");
  dsp->close = dlsym(library, "remote_handle64_close");
  dsp->allocate = dlsym(library, "rpcmem_alloc");
  dsp->release = dlsym(library, "rpcmem_free");
  if (!open || !dsp->invoke || !dsp->close || !dsp->allocate || !dsp->release) return HONE_NO_FASTRPC;

  /* Old firmware may load newer code, and fault on its first new instruction. */
  if (version > hone_dsp_version(dsp)) return HONE_UNSUPPORTED_DEVICE;

  /* These calls fail if the process already has a FastRPC session, which then keeps its settings. */
  const Control control = dlsym(library, "remote_session_control");
  if (control != NULL) {
    int unsigned_modules[] = {COMPUTE_DSP, 1};
    int thread[] = {COMPUTE_DSP, -1, STACK_BYTES};
    control(ALLOW_UNSIGNED_MODULES, unsigned_modules, sizeof(unsigned_modules));
    control(SET_THREAD_PARAMETERS, thread, sizeof(thread));
  }
  dsp->refusal = open(skeleton, &dsp->handle);
  dsp->is_open = dsp->refusal == 0;
  if (!dsp->is_open) return HONE_NO_SKELETON;

  /* Without this request, the calling core may sleep so deeply that waking for the reply takes a
   * millisecond. */
  int (*control_handle)(uint64_t, uint32_t, void*, uint32_t) = dlsym(library, "remote_handle64_control");
  uint32_t latency[] = {KEEP_CPU_AWAKE, LATENCY_MICROSECONDS};
  if (control_handle != NULL) control_handle(dsp->handle, CONTROL_LATENCY, latency, sizeof(latency));
  return HONE_OK;
}

void hone_dsp_close(HoneDsp* dsp) {
  if (dsp->is_open) dsp->close(dsp->handle);
  if (dsp->library != NULL) dlclose(dsp->library);
}

char* hone_dsp_allocate(const HoneDsp* dsp, int64_t bytes) {
  return bytes <= INT32_MAX ? dsp->allocate(SYSTEM_HEAP, CACHED, (int)bytes) : NULL;
}

/* Returns 0 if the DSP does not report the attribute. */
static uint32_t attribute_of(const HoneDsp* dsp, uint32_t attribute) {
  const Control control = dlsym(dsp->library, "remote_handle_control");
  uint32_t query[] = {COMPUTE_DSP, attribute, 0};
  return control != NULL && control(GET_DSP_INFO, query, sizeof(query)) == 0 ? query[2] : 0;
}

int hone_dsp_version(const HoneDsp* dsp) {
  /* The lowest byte is the version in binary-coded decimal: 0x68 for v68. */
  const uint32_t digits = attribute_of(dsp, ARCHITECTURE_VERSION) & 0xff;
  return digits == 0 ? OLDEST_VERSION : (int)(digits / 16 * 10 + digits % 16);
}

int hone_dsp_vector_units(const HoneDsp* dsp) { return (int)attribute_of(dsp, VECTOR_UNITS); }
