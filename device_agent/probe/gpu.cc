#include "device_agent/probe/gpu.h"

#include <array>

#include "runtime/kernel_abi.h"
#include "support/text.h"

namespace hone {

Gpu::Gpu(int ordinal) {
  const int status = hone_cuda_open(&cuda_, nullptr);
  if (status == HONE_GPU_FAILED) check(cuda_.init(0), "starting the driver");
  if (status != HONE_OK) throw bad_input(hone_status_text(status));
  if (ordinal >= count())
    throw bad_input("there is no GPU " + std::to_string(ordinal) + "; the driver finds " +
                    std::to_string(count()) + ", numbered from 0");
  check(cuda_.find_device(&device_, ordinal), "finding the GPU");
}

void Gpu::enter_context() const {
  void* context = nullptr;
  check(cuda_.retain_context(&context, device_), "making a context");
  check(cuda_.push_context(context), "entering the context");
}

void Gpu::check(int result, const char* doing) const {
  if (result == HONE_CUDA_SUCCESS) return;
  const char* known = nullptr;
  const std::string name = cuda_.error_name(result, &known) == 0 ? known : "error " + std::to_string(result);
  const int status = hone_cuda_status(result);
  if (status == HONE_NO_MEMORY)
    throw CudaError(result, std::string(doing) + " gave " + name + ": the GPU has no memory left");
  const bool has_advice = status == HONE_OLD_DRIVER || status == HONE_NO_DRIVER;
  throw CudaError(result, std::string(doing) + " gave " + name +
                              (has_advice ? std::string(": ") + hone_status_text(status) : ""));
}

int Gpu::count() const {
  int value = 0;
  check(cuda_.count_devices(&value), "counting GPUs");
  return value;
}

std::string Gpu::name() const {
  std::array<char, 256> text{};
  check(cuda_.device_name(text.data(), text.size() - 1, device_), "asking for the GPU's name");
  return text.data();
}

std::string Gpu::uuid() const {
  std::string bytes(16, '\0');
  check(cuda_.device_uuid(bytes.data(), device_), "asking for the GPU's UUID");
  return to_hex(bytes);
}

int Gpu::attribute(int number) const {
  int value = 0;
  check(cuda_.device_attribute(&value, number, device_), "asking about the GPU");
  return value;
}

int Gpu::capability() const {
  int value = 0;
  check(hone_cuda_capability(&cuda_, device_, &value), "asking about the GPU");
  return value;
}

Target Gpu::target() const {
  return newest_cuda_for(capability(), attribute(HONE_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN));
}

int Gpu::driver_version() const {
  int value = 0;
  check(cuda_.version(&value), "asking for the driver's version");
  return value;
}

}  // namespace hone
