// A probe whose buffers are in GPU memory, and whose kernels are HoneGpuKernels. The shared objects that
// describe the kernels are loaded into this process.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "device_agent/probe/gpu.h"
#include "device_agent/probe/protocol.h"
#include "runtime/cuda/kernel.h"

namespace hone {

class GpuProbe {
 public:
  // The GPU's context must be current. The probe's own CUDA resources are kept until the process ends.
  explicit GpuProbe(const Gpu& gpu);

  // Has the driver compile the kernel. The CUDA module stays loaded as long as the kernel's shared object.
  void prepare(const HoneGpuKernel* kernel);

  // If this throws a CudaError, the context can no longer be used.
  ProbeReply obey(const ProbeCommand& command, const char* in, char* out);

 private:
  bool owns(uint64_t address) const;
  uint64_t allocate(uint64_t bytes);
  void release(uint64_t address);
  void fill(uint64_t address, uint64_t bytes, std::string_view pattern);
  void read(uint64_t address, char* out, size_t bytes);
  void forget_unloaded_kernels();
  ProbeReply run(const ProbeCommand& command, const char* tables);

  const Gpu& gpu_;
  void* stream_ = nullptr;
  void* start_ = nullptr;  // CUDA events around a timed run.
  void* end_ = nullptr;
  uint64_t counters_ = 0;
  uint64_t status_ = 0;
  uint64_t arena_ = 0;
  std::map<uint64_t, uint64_t> sizes_;  // Each allocation's size, by its address.
  std::map<const HoneGpuKernel*, std::vector<void*>> handles_;
};

// Has the driver compile a kernel, replay a graph and copy a word. The driver initialises these features
// lazily, and that must happen before the sandbox is entered.
void warm_up(const Gpu& gpu);

}  // namespace hone
