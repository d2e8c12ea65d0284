#include "runtime/cuda/resident.h"

#include <stdatomic.h>

#include "runtime/model.h"
#include "runtime/system.h"

static _Atomic int holder; /* The lock on `residents`: the pid of the process that holds it, or 0. */
static HoneResident* residents;
static HoneCudaFinder stand_in;

void model_use_driver(HoneCudaFinder finder) { stand_in = finder; }

/* A forked child inherits its parent's residents, and perhaps a lock that none of its threads will release.
 * It takes the lock over, and starts a list of its own. */
static void lock_residents(void) {
  const int self = process_id();
  for (;;) {
    int seen = atomic_load(&holder);
    if (seen != self && atomic_compare_exchange_strong(&holder, &seen, self)) break;
    sleep_while(&holder, self);
  }
  if (residents != NULL && residents->process != self) residents = NULL;
}

static void unlock_residents(void) {
  atomic_store(&holder, 0);
  wake_one(&holder);
}

static int find_context(HoneResident* resident) {
  const HoneCuda* cuda = &resident->cuda;
  int result = cuda->current_context(&resident->context);
  if (result != 0) return result;
  if (resident->context != NULL) return cuda->current_device(&resident->device);
  result = cuda->find_device(&resident->device, 0);
  if (result == 0) result = cuda->retain_context(&resident->context, resident->device);
  resident->is_retained = result == 0;
  return result;
}

static int check_device(const HoneResident* resident) {
  const HoneCuda* cuda = &resident->cuda;
  int capability = 0;
  int block_bytes = 0;
  int result = hone_cuda_capability(cuda, resident->device, &capability);
  if (result == 0) {
    result = cuda->device_attribute(&block_bytes, HONE_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
                                    resident->device);
  }
  const bool suits = capability >= hone_gpu_model.capability && block_bytes >= hone_gpu_model.block_bytes;
  return result == 0 && !suits ? HONE_CUDA_ERROR_NO_BINARY_FOR_GPU : result;
}

static int upload_weights(HoneResident* resident) {
  const HoneCuda* cuda = &resident->cuda;
  const size_t bytes = hone_gpu_model.weight_bytes;
  if (bytes == 0) return 0;
  void* stream = NULL;
  int result = cuda->allocate(&resident->weights, bytes);
  if (result != 0) resident->weights = 0;
  if (result == 0) result = cuda->create_stream(&stream, HONE_CU_STREAM_NON_BLOCKING);
  if (result != 0) return result;
  result = cuda->upload(resident->weights, hone_model()->weights, bytes, stream);
  if (result == 0) result = cuda->synchronize(stream);
  return hone_cuda_first(result, cuda->destroy_stream(stream));
}

static int load(HoneResident* resident) {
  const HoneCuda* cuda = &resident->cuda;
  int result = check_device(resident);
  int mode = 0;
  if (result == 0) result = hone_cuda_enter(cuda, resident->context, &mode);
  if (result != 0) return result;
  for (int64_t i = 0; i < hone_gpu_model.kernel_count && result == 0; ++i)
    result = hone_gpu_load(cuda, hone_gpu_model.kernels[i], resident->handles);
  if (result == 0) result = upload_weights(resident);
  return hone_cuda_leave(cuda, mode, result);
}

/* Ignores failures, because there is no caller to report them to. */
static void discard(HoneResident* resident) {
  const HoneCuda* cuda = &resident->cuda;
  int mode = 0;
  if (resident->context != NULL && hone_cuda_enter(cuda, resident->context, &mode) == 0) {
    for (int64_t i = 0; i < hone_gpu_model.kernel_count; ++i) {
      void* module = resident->handles[hone_gpu_model.kernels[i]->first_handle];
      if (module != NULL) cuda->unload_module(module);
    }
    if (resident->weights != 0) cuda->deallocate(resident->weights);
    hone_cuda_leave(cuda, mode, 0);
  }
  if (resident->is_retained) cuda->release_context(resident->device);
  free(resident);
}

int hone_acquire_resident(HoneResident** out) {
  HoneResident* fresh = allocate_zeros(sizeof(HoneResident) + hone_gpu_model.handle_count * sizeof(void*));
  if (fresh == NULL) return HONE_NO_MEMORY;
  fresh->process = process_id();
  lock_residents();
  int status = hone_cuda_open(&fresh->cuda, stand_in);
  if (status == HONE_OK) status = hone_cuda_status(find_context(fresh));
  HoneResident* found = status == HONE_OK ? residents : NULL;
  while (found != NULL && found->context != fresh->context) found = found->next;
  if (status == HONE_OK && found == NULL) status = hone_cuda_status(load(fresh));
  if (status == HONE_OK && found == NULL) {
    fresh->next = residents;
    residents = found = fresh;
  } else {
    /* The existing resident may have borrowed its context from a caller, who may release it before this
     * session ends. So hand this session's reference to the primary context over to that resident. */
    if (found != NULL && fresh->is_retained && !found->is_retained) {
      found->is_retained = true;
      fresh->is_retained = false;
    }
    discard(fresh);
  }
  if (found != NULL) ++found->users;
  unlock_residents();
  *out = found;
  return status;
}

void hone_release_resident(HoneResident* resident) {
  lock_residents();
  if (--resident->users == 0) {
    HoneResident** link = &residents;
    while (*link != resident) link = &(*link)->next;
    *link = resident->next;
    discard(resident);
  }
  unlock_residents();
}
