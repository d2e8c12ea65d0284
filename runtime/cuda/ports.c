#include "runtime/cuda/ports.h"

#include "runtime/kernel_abi.h"

/* Returns the port's place in the pinned buffer, or null if it does not fit. `used` is what earlier ports
 * took. The outputs start again at 0, because the stream reads every input before it writes any output. */
static char* take_room(const HonePorts* ports, int64_t port, int64_t* used) {
  if (ports->bytes[port] > ports->pinned_bytes - *used) return NULL;
  char* room = ports->pinned + *used;
  *used += hone_aligned(ports->bytes[port]);
  return room;
}

int hone_upload_inputs(const HoneCuda* cuda, const HonePorts* ports, const void* const* inputs,
                       void* stream) {
  int result = 0;
  for (int64_t i = 0, used = 0; i < ports->input_count && result == 0; ++i) {
    if (ports->bytes[i] == 0) continue;
    char* room = take_room(ports, i, &used);
    if (room != NULL) __builtin_memcpy(room, inputs[i], ports->bytes[i]);
    result = cuda->upload(ports->places[i], room != NULL ? room : inputs[i], ports->bytes[i], stream);
  }
  return result;
}

int hone_download_outputs(const HoneCuda* cuda, const HonePorts* ports, void* const* outputs, void* stream) {
  int result = 0;
  for (int64_t i = ports->input_count, used = 0; i < ports->count && result == 0; ++i) {
    if (ports->bytes[i] == 0) continue;
    char* room = take_room(ports, i, &used);
    result = cuda->download(room != NULL ? room : outputs[i - ports->input_count], ports->places[i],
                            ports->bytes[i], stream);
  }
  return result;
}

void hone_deliver_outputs(const HonePorts* ports, void* const* outputs) {
  for (int64_t i = ports->input_count, used = 0; i < ports->count; ++i) {
    const char* room = ports->bytes[i] > 0 ? take_room(ports, i, &used) : NULL;
    if (room != NULL) __builtin_memcpy(outputs[i - ports->input_count], room, ports->bytes[i]);
  }
}
