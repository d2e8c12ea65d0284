// A probe whose buffers are in a GPU's memory, and whose kernels are HoneGpuKernels. The objects that
// describe those are loaded into this process.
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
  // The GPU's context is current. What this takes from it lasts as long as the process.
  explicit GpuProbe(const Gpu& gpu);

  // Has the driver compile the kernel, which stays loaded as long as its object.
  void prepare(const HoneGpuKernel* kernel);

  // After a CudaError from this, the context is of no more use.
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
  void* start_ = nullptr;  // Events.
  void* end_ = nullptr;
  uint64_t counters_ = 0;
  uint64_t status_ = 0;
  uint64_t arena_ = 0;
  std::map<uint64_t, uint64_t> sizes_;  // Of the allocations.
  std::map<const HoneGpuKernel*, std::vector<void*>> handles_;
};

// Has the driver compile a kernel, replay a graph and copy a word. It starts much only when that is first
// needed, which should be before the sandbox closes.
void warm_up(const Gpu& gpu);

}  // namespace hone
