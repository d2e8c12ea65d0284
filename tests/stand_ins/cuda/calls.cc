#include <algorithm>
#include <cstring>
#include <iostream>
#include <mutex>
#include <numeric>
#include <utility>

#include "gpu_emulator/driver.h"
#include "tests/stand_ins/cuda/libcuda.h"
#include "tests/stand_ins/cuda/machine.h"

// NOLINTBEGIN(readability-identifier-naming): they are the driver's names.
namespace hone::stand_in {
namespace {

constexpr double kMillisecondsForAnInstruction = 1e-4;

std::vector<void*>& contexts() {
  thread_local std::vector<void*> stack;
  return stack;
}

Machine& machine() {
  const char* settings = std::getenv("STAND_IN_CUDA");
  static Machine only(settings != nullptr ? settings : "");
  return only;
}

enum class Needs : uint8_t { nothing, start, context, context_to_free };

int call(const char* symbol, Needs needs, const std::function<int(Machine&)>& body) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  Machine& m = machine();
  ++m.counts[symbol];
  require(needs == Needs::nothing || m.is_started, std::string("cuInit comes before ") + symbol);
  require(needs < Needs::context || !contexts().empty(), std::string(symbol) + " has a current context");
  if (++m.counts[""] == m.number("failing_call")) {
    const bool undoes = needs == Needs::context_to_free || std::strstr(symbol, "Ctx") != nullptr;
    m.cleanup_failed = m.cleanup_failed || undoes;
    return static_cast<int>(m.number("failure"));
  }
  return needs == Needs::context && m.sticky_error != 0 ? m.sticky_error : body(m);
}

template <typename Value>
int give(Value* place, std::type_identity_t<Value> value) {
  *place = std::move(value);
  return HONE_CUDA_SUCCESS;
}

int about_device(const char* symbol, int device, const std::function<int(Machine&)>& body) {
  return call(symbol, Needs::start, [&](Machine& m) {
    return device >= 0 && device < m.number("gpus") ? body(m) : HONE_CUDA_ERROR_INVALID_DEVICE;
  });
}

int most_shared_bytes(const Machine& m) {
  const int64_t capability = m.number("capability");
  return (capability < 80 ? 64 : capability == 80 ? 163 : capability == 90 ? 227 : 99) << 10;
}

void require_inside(const Machine& m, uint64_t address, size_t bytes) {
  const auto next = m.allocations.upper_bound(address);
  require(
      next != m.allocations.begin() && address + bytes <= std::prev(next)->first + std::prev(next)->second,
      "a copy stays inside an allocation");
}

int reported(int result) {
  if (result != 0) std::cerr << "the stand-in's emulator: " << ptx::last_fault() << "\n";
  return result;
}

Work work_of(Machine& m, const HoneKernelNode& node) {
  const Function function = m.get<Function>(node.function);
  require(
      node.blocks[0] >= 1 && node.blocks[0] <= INT32_MAX && node.threads[0] >= 1 && node.threads[0] <= 1024,
      "a launch has a size that a GPU allows");
  require(node.blocks[1] * node.blocks[2] * node.threads[1] * node.threads[2] == 1 && node.extra == nullptr,
          "a launch is one that the emulator knows");
  require(node.shared_bytes <= function.most_shared_bytes, "over 48 KB of shared memory is asked for first");
  std::vector<uint64_t> values;
  for (const void* parameter : std::span(node.parameters, function.parameters))
    values.push_back(*static_cast<const uint64_t*>(parameter));
  return [=, &m]() mutable -> int {
    if (m.get<Function>(node.function).is_faulty) return HONE_CUDA_ERROR_ILLEGAL_ADDRESS;
    std::vector<void*> places;
    for (uint64_t& value : values) places.push_back(&value);
    return reported(ptx::driver().launch(function.entry, node.blocks[0], 1, 1, node.threads[0], 1, 1,
                                         node.shared_bytes, nullptr, places.data(), nullptr));
  };
}

int number_after(const std::string& text, const std::string& word) {
  return std::stoi(text.substr(text.find(word) + word.size()));
}

}  // namespace

extern "C" {

void stand_in_reset(const char* settings) {
  machine() = Machine(settings);
  contexts().clear();
  capture_mode() = 0;
}

int64_t stand_in_count(const char* symbol) {
  return symbol == std::string("held")
             ? (machine().cleanup_failed ? 0 : machine().held() + std::ssize(contexts()))
             : machine().counts[symbol];
}

int cuInit(unsigned flags) {
  return call(__func__, Needs::nothing, [&](Machine& m) {
    require(flags == 0, "cuInit's flags are 0");
    m.is_started = m.number("gpus") > 0;
    return m.is_started ? 0 : HONE_CUDA_ERROR_NO_DEVICE;
  });
}

int cuDriverGetVersion(int* version) {
  return call(__func__, Needs::nothing,
              [&](Machine& m) { return give(version, static_cast<int>(m.number("version"))); });
}

int cuGetErrorName(int error, const char** name) {
#define MATCH(known, value) \
  if (error == (value) && std::string_view(#known).starts_with("CUDA_")) return give(name, #known);
  HONE_CUDA_NUMBERS(MATCH)
  return HONE_CUDA_ERROR_INVALID_VALUE;
}

int cuDeviceGetCount(int* count) {
  return call(__func__, Needs::start,
              [&](Machine& m) { return give(count, static_cast<int>(m.number("gpus"))); });
}

int cuDeviceGet(int* device, int ordinal) {
  return about_device(__func__, ordinal, [&](Machine&) { return give(device, ordinal); });
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  return about_device(__func__, device, [&](Machine& m) {
    const std::map<int, int64_t> known{
        {HONE_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 4},
        {HONE_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
        {HONE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, m.number("capability") / 10},
        {HONE_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, m.number("capability") % 10},
        {HONE_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, most_shared_bytes(m)}};
    return give(value, static_cast<int>(known.at(attribute)));
  });
}

int cuDeviceGetName(char* name, int length, int device) {
  return about_device(__func__, device,
                      [&](Machine&) { return std::snprintf(name, length, "NVIDIA Stand-In") < 0 ? 1 : 0; });
}

int cuDeviceGetUuid_v2(void* uuid, int device) {
  return about_device(__func__, device, [&](Machine&) {
    return give(static_cast<std::array<int, 4>*>(uuid), {1, 2, 3, device});
  });
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  return about_device(__func__, device, [&](Machine& m) { return give(context, &++m.retains[device]); });
}

int cuDevicePrimaryCtxRelease_v2(int device) {
  return about_device(__func__, device, [&](Machine& m) {
    require(m.retains[device]-- > 0, "a context is released no more often than it is retained");
    return 0;
  });
}

int cuCtxGetCurrent(void** context) {
  return call(__func__, Needs::start,
              [&](Machine&) { return give(context, contexts().empty() ? nullptr : contexts().back()); });
}

int cuCtxGetDevice(int* device) {
  return call(__func__, Needs::context, [&](Machine& m) {
    return give(device, std::ranges::find(m.retains, contexts().back(), [](auto& entry) -> void* {
                          return &entry.second;
                        })->first);
  });
}

int cuCtxPushCurrent_v2(void* context) {
  return call(__func__, Needs::start, [&](Machine&) {
    require(context != nullptr && *static_cast<int*>(context) > 0, "only a live context is pushed");
    contexts().push_back(context);
    return 0;
  });
}

int cuCtxPopCurrent_v2(void** context) {
  return call(__func__, Needs::context_to_free, [&](Machine&) {
    *context = contexts().back();
    contexts().pop_back();
    return 0;
  });
}

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  return call(__func__, Needs::context, [&](Machine& m) -> int {
    require(bytes > 0, "an allocation is not empty");
    m.require_no_capture();
    size_t taken = bytes;
    for (const auto& allocation : m.allocations) taken += allocation.second;
    if (std::cmp_greater(taken, m.number("memory"))) return HONE_CUDA_ERROR_OUT_OF_MEMORY;
    const int result = ptx::driver().allocate(address, bytes);
    if (result == 0) m.allocations[*address] = bytes;
    return result;
  });
}

int cuMemFree_v2(uint64_t address) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) {
    m.drain_all();
    require(m.allocations.erase(address) == 1, "only an allocation is freed");
    return ptx::driver().deallocate(address);
  });
}

int cuMemAllocHost_v2(void** memory, size_t bytes) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require(bytes > 0, "an allocation is not empty");
    m.require_no_capture();
    std::vector<char> contents(bytes, 1);
    *memory = contents.data();
    return give(&m.pinned[*memory], std::move(contents));
  });
}

int cuMemFreeHost(void* memory) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) {
    m.drain_all();
    require(m.pinned.erase(memory) == 1, "only an allocation is freed");
    return 0;
  });
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require_inside(m, to, bytes);
    m.counts["uploaded"] += static_cast<int64_t>(bytes);
    // Pinned memory is read only when the stream gets there.
    if (m.is_pinned(from))
      return m.submit(stream, [=] { return ptx::driver().upload(to, from, bytes, nullptr); });
    ++m.counts["pageable"];
    return m.submit(stream, [to, staged = std::string(static_cast<const char*>(from), bytes)] {
      return ptx::driver().upload(to, staged.data(), staged.size(), nullptr);
    });
  });
}

int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require_inside(m, from, bytes);
    m.counts["pageable"] += m.is_pinned(to) ? 0 : 1;
    return m.submit(stream, [=] { return ptx::driver().download(to, from, bytes, nullptr); });
  });
}

int cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require_inside(m, to, bytes);
    return m.submit(stream, [=] { return ptx::driver().fill(to, value, bytes, nullptr); });
  });
}

int cuModuleLoadData(void** module, const void* image) {
  // A cubin that is refused is no failure, so it takes no number among the calls.
  if (std::string_view(static_cast<const char*>(image)).starts_with("\177ELF")) {
    if (machine().number("cubins") == 0) return HONE_CUDA_ERROR_NO_BINARY_FOR_GPU;
    return call(__func__, Needs::context, [&](Machine& m) { return give(module, m.add(Module())); });
  }
  return call(__func__, Needs::context, [&](Machine& m) -> int {
    m.require_no_capture();
    const std::string text = static_cast<const char*>(image);
    // PTX 7.N came with CUDA 11.N.
    if (11000 + 10 * number_after(text, ".version 7.") > m.number("version"))
      return HONE_CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
    if (number_after(text, ".target sm_") > m.number("capability") || m.is_marked("refused", text))
      return HONE_CUDA_ERROR_INVALID_PTX;
    ++m.counts["compiled"];
    Module loaded{.is_faulty = m.is_marked("faulty", text)};
    const int result = reported(ptx::driver().load_module(&loaded.code, image));
    return result != 0 ? result : give(module, m.add(loaded));
  });
}

int cuModuleUnload(void* module) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) {
    m.drain_all();
    for (void* function : m.get<Module>(module).functions) m.remove<Function>(function);
    ptx::driver().unload_module(m.get<Module>(module).code);
    return m.remove<Module>(module);
  });
}

int cuModuleGetFunction(void** function, void* handle, const char* name) {
  return call(__func__, Needs::context, [&](Machine& m) {
    auto& module = m.get<Module>(handle);
    Function found{.is_faulty = module.is_faulty};
    if (module.code == nullptr)
      return give(function, module.functions.emplace_back(m.add(Function{.is_faulty = true})));
    if (const int result = ptx::driver().find_function(&found.entry, module.code, name); result != 0)
      return result;
    found.parameters = ptx::parameter_count(*static_cast<ptx::Entry*>(found.entry));
    return give(function, module.functions.emplace_back(m.add(found)));
  });
}

int cuFuncSetAttribute(void* function, int attribute, int value) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require(
        attribute == HONE_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= most_shared_bytes(m),
        "a function asks for no more shared memory than the GPU has");
    return give(&m.get<Function>(function).most_shared_bytes, value);
  });
}

int cuLaunchKernel(void* handle, unsigned blocks, unsigned blocks_y, unsigned blocks_z, unsigned threads,
                   unsigned threads_y, unsigned threads_z, unsigned shared_bytes, void* stream,
                   void** parameters, void** extra) {
  return call(__func__, Needs::context, [&](Machine& m) {
    return m.submit(stream, work_of(m, {handle,
                                        {blocks, blocks_y, blocks_z},
                                        {threads, threads_y, threads_z},
                                        shared_bytes,
                                        parameters,
                                        extra}));
  });
}

int cuStreamCreate(void** stream, unsigned /*flags*/) {
  return call(__func__, Needs::context, [&](Machine& m) { return give(stream, m.add(Stream())); });
}

int cuStreamDestroy_v2(void* stream) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) {
    m.drain(stream);
    return m.remove<Stream>(stream);
  });
}

int cuStreamSynchronize(void* stream) {
  const int result = call(__func__, Needs::context, [&](Machine& m) {
    m.require_no_capture();
    return m.drain(stream);
  });
  // A stream that has failed does nothing more.
  if (result != 0) machine().stream(stream).waiting.clear();
  return result;
}

int cuStreamBeginCapture_v2(void* stream, int /*mode*/) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require(stream != nullptr && !m.stream(stream).capture,
            "a capture starts on a created stream that has none");
    return give(&m.stream(stream).capture, std::vector<Work>());
  });
}

int cuStreamEndCapture(void* stream, void** graph) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) {
    const std::optional<std::vector<Work>> capture = std::exchange(m.stream(stream).capture, {});
    require(capture.has_value(), "only a capture ends");
    return give(graph, m.add(Graph{capture.value_or(std::vector<Work>())}));
  });
}

int cuStreamIsCapturing(void* stream, int* status) {
  return call(__func__, Needs::context,
              [&](Machine& m) { return give(status, m.stream(stream).capture ? 1 : 0); });
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  return call(__func__, Needs::start,
              [&](Machine&) { return give(mode, std::exchange(capture_mode(), *mode)); });
}

int cuGraphCreate(void** graph, unsigned /*flags*/) {
  return call(__func__, Needs::context, [&](Machine& m) { return give(graph, m.add(Graph())); });
}

int cuGraphAddKernelNode(void** node, void* handle, void* const* before, size_t count,
                         const void* description) {
  return call(__func__, Needs::context, [&](Machine& m) {
    auto& graph = m.get<Graph>(handle);
    require(graph.work.empty() ? count == 0 : count == 1 && before[0] == graph.last_node,
            "kernels that share an arena each wait for the one before");
    graph.work.push_back(work_of(m, *static_cast<const HoneKernelNode*>(description)));
    return give(node, graph.last_node = m.new_handle());
  });
}

int cuGraphInstantiateWithFlags(void** replay, void* graph, unsigned long long /*flags*/) {
  return call(__func__, Needs::context,
              [&](Machine& m) { return give(replay, m.add(Replay{m.get<Graph>(graph)})); });
}

int cuGraphDestroy(void* graph) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) { return m.remove<Graph>(graph); });
}

int cuGraphUpload(void* replay, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    m.get<Replay>(replay);
    return m.submit(stream, [] { return 0; });
  });
}

int cuGraphLaunch(void* replay, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    require(!m.stream(stream).capture, "no graph is launched into a capture");
    for (const Work& work : m.get<Replay>(replay).work) m.submit(stream, work);
    return 0;
  });
}

int cuGraphExecDestroy(void* replay) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) { return m.remove<Replay>(replay); });
}

int cuEventCreate(void** event, unsigned /*flags*/) {
  return call(__func__, Needs::context, [&](Machine& m) { return give(event, m.add(Event())); });
}

int cuEventDestroy_v2(void* event) {
  return call(__func__, Needs::context_to_free, [&](Machine& m) { return m.remove<Event>(event); });
}

int cuEventRecord(void* event, void* stream) {
  return call(__func__, Needs::context, [&](Machine& m) {
    const auto time = m.get<Event>(event).time = std::make_shared<std::optional<double>>();
    return m.submit(stream, [time] {
      return give(time.get(), static_cast<double>(ptx::counts().instructions + ptx::counts().bank_conflicts) *
                                  kMillisecondsForAnInstruction);
    });
  });
}

int cuEventElapsedTime(float* milliseconds, void* start, void* end) {
  return call(__func__, Needs::context, [&](Machine& m) {
    const auto time_of = [&](void* event) {
      const auto& time = m.get<Event>(event).time;
      require(time && time->has_value(), "an event is recorded and complete before its time is read");
      return time->value_or(0);
    };
    return give(milliseconds, static_cast<float>(time_of(end) - time_of(start)));
  });
}

}  // extern "C"
}  // namespace hone::stand_in
// NOLINTEND(readability-identifier-naming)
