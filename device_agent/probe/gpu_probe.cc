#include "device_agent/probe/gpu_probe.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <functional>

namespace hone {

// The memory that is cleared before each run: the counters, and then the status.
constexpr size_t kZeroBytes = HONE_GPU_COUNTER_BYTES + sizeof(int32_t);

void warm_up(const Gpu& gpu) {
  static constexpr HonePhase kOneBlock = [](void* const* blocks, const int64_t*, void*, void*, int64_t,
                                            int64_t) {
    *static_cast<int64_t*>(blocks[0]) = 1;
    return int32_t{HONE_OK};
  };
  static constexpr HoneGpuPhase kPhase{"idle", kOneBlock, 32};
  static constexpr HoneGpuKernel kIdle{
      .phases = &kPhase,
      .phase_count = 1,
      .ptx =
          ".version 7.4\n.target sm_75\n.address_size 64\n.visible .entry idle()\n.maxntid 32\n{\nret;\n}\n"};
  GpuProbe probe(gpu);
  probe.prepare(&kIdle);
  const uint64_t operand = 0;
  probe.obey({.operation = PROBE_RUN,
              .in_bytes = sizeof(operand),
              .times = 1,
              .arguments = {reinterpret_cast<uint64_t>(&kIdle)}},
             reinterpret_cast<const char*>(&operand), nullptr);
}

GpuProbe::GpuProbe(const Gpu& gpu) : gpu_(gpu) {
  gpu_.check(gpu_->create_stream(&stream_, HONE_CU_STREAM_NON_BLOCKING), "making a stream");
  for (void** event : {&start_, &end_}) gpu_.check(gpu_->create_event(event, 0), "making an event");
  gpu_.check(gpu_->allocate(&counters_, kZeroBytes), "taking memory");
  status_ = counters_ + HONE_GPU_COUNTER_BYTES;
}

void GpuProbe::prepare(const HoneGpuKernel* kernel) {
  if (handles_.contains(kernel)) return;
  std::vector<void*> handles(1 + kernel->phase_count);
  const int result = hone_gpu_load(gpu_.calls(), kernel, handles.data());
  if (result != 0 && handles[0] != nullptr) gpu_.check(gpu_->unload_module(handles[0]), "unloading a kernel");
  gpu_.check(result, "loading the kernel");
  handles_[kernel] = std::move(handles);
}

void GpuProbe::forget_unloaded_kernels() {
  std::erase_if(handles_, [&](const auto& entry) {
    Dl_info object;
    if (dladdr(entry.first, &object) != 0) return false;
    gpu_.check(gpu_->unload_module(entry.second[0]), "unloading a kernel");
    return true;
  });
}

bool GpuProbe::owns(uint64_t address) const {
  const auto next = sizes_.upper_bound(address);
  return next != sizes_.begin() && address - std::prev(next)->first < std::prev(next)->second;
}

uint64_t GpuProbe::allocate(uint64_t bytes) {
  uint64_t address = 0;
  const int result = gpu_->allocate(&address, bytes);
  if (result == HONE_CUDA_ERROR_OUT_OF_MEMORY) return 0;
  gpu_.check(result, "taking memory");
  sizes_[address] = bytes;
  return address;
}

void GpuProbe::release(uint64_t address) {
  if (sizes_.erase(address) > 0) gpu_.check(gpu_->deallocate(address), "freeing memory");
}

void GpuProbe::fill(uint64_t address, uint64_t bytes, std::string_view pattern) {
  if (pattern.find_first_not_of(pattern[0]) == std::string_view::npos) {
    gpu_.check(gpu_->fill(address, pattern[0], bytes, stream_), "filling memory");
  } else {
    for (uint64_t done = 0; done < bytes; done += pattern.size())
      gpu_.check(
          gpu_->upload(address + done, pattern.data(), std::min(bytes - done, pattern.size()), stream_),
          "writing memory");
  }
  gpu_.check(gpu_->synchronize(stream_), "writing memory");
}

void GpuProbe::read(uint64_t address, char* out, size_t bytes) {
  gpu_.check(gpu_->download(out, address, bytes, stream_), "reading memory");
  gpu_.check(gpu_->synchronize(stream_), "reading memory");
}

// All the launches go in one CUDA graph, as a library's do, so the host's launch overhead is paid only once.
ProbeReply GpuProbe::run(const ProbeCommand& command, const char* tables) {
  const auto* kernel = reinterpret_cast<const HoneGpuKernel*>(command.arguments[0]);
  std::vector<uint64_t> operands(command.in_bytes / sizeof(uint64_t));
  std::memcpy(operands.data(), tables, command.in_bytes);
  using Work = std::function<int(HoneGpuGraph*)>;
  Work launch_all = [&, &handles = handles_.at(kernel)](HoneGpuGraph* graph) {
    int result = 0;
    for (uint64_t turn = 0; turn < command.times && result == 0; ++turn) {
      const HoneGpuCall call{command.arguments[2],
                             status_,
                             counters_,
                             &operands[turn * command.arguments[4] / sizeof(uint64_t) % operands.size()],
                             reinterpret_cast<const int64_t*>(command.arguments[1]),
                             stream_,
                             graph};
      result = hone_gpu_launch(gpu_.calls(), kernel, handles.data(), &call);
    }
    return result;
  };
  void* graph = nullptr;
  gpu_.check(
      hone_gpu_record(
          gpu_.calls(), [](void* work, HoneGpuGraph* chain) { return (*static_cast<Work*>(work))(chain); },
          &launch_all, &graph),
      "launching it");
  gpu_.check(gpu_->upload_replay(graph, stream_), "launching it");
  gpu_.check(gpu_->fill(counters_, 0, kZeroBytes, stream_), "launching it");
  gpu_.check(gpu_->record_event(start_, stream_), "launching it");
  gpu_.check(gpu_->replay(graph, stream_), "launching it");
  gpu_.check(gpu_->record_event(end_, stream_), "running it");
  gpu_.check(gpu_->synchronize(stream_), "running it");
  float milliseconds = 0;
  gpu_.check(gpu_->milliseconds_between(&milliseconds, start_, end_), "reading its time");
  gpu_.check(gpu_->destroy_replay(graph), "dropping its graph");
  uint32_t status = 0;
  read(status_, reinterpret_cast<char*>(&status), sizeof(status));
  return {.value = status, .elapsed = static_cast<uint64_t>(milliseconds * 1e6)};
}

ProbeReply GpuProbe::obey(const ProbeCommand& command, const char* in, char* out) {
  const uint64_t first = command.arguments[0];
  const uint64_t second = command.arguments[1];
  switch (command.operation) {
    case PROBE_MAP: {
      const uint64_t start = allocate(first + uint64_t{2} * PROBE_GUARD_BYTES);
      return {.value = start != 0 ? start + PROBE_GUARD_BYTES : 0};
    }
    case PROBE_UNMAP: release(first - PROBE_GUARD_BYTES); return {};
    case PROBE_ARENA: release(arena_); return {.value = arena_ = allocate(first)};
    case PROBE_FILL: fill(first, second, {in, command.in_bytes}); return {};
    case PROBE_HOLDS: {
      std::string bytes(second, '\0');
      read(first, bytes.data(), second);
      return {.value = bytes.find_first_not_of(static_cast<char>(command.arguments[2])) == std::string::npos
                           ? 1U
                           : 0U};
    }
    case PROBE_READ:
      if (!owns(first)) break;
      read(first, out, command.out_bytes);
      return {};
    case PROBE_SEAL:
    case PROBE_THREADS: return {.value = 1};
    case PROBE_RUN: return run(command, in);
    default: break;
  }
  const ProbeReply reply = probe_obey(&command, in, out);
  if (command.operation == PROBE_UNLOAD) forget_unloaded_kernels();
  return reply;
}

}  // namespace hone
