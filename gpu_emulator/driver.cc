#include "gpu_emulator/driver.h"

#include <cstring>
#include <utility>

#include "support/error.h"

namespace hone::ptx {
namespace {

using Graph = std::vector<Launch>;

struct Gpu {
  GlobalMemory memory;
  Counts counts;

  std::string fault;
};

Gpu& gpu() {
  static Gpu only;
  return only;
}

template <typename Work>
int attempt(int code_of_failure, const Work& work) {
  try {
    work();
    return HONE_CUDA_SUCCESS;
  } catch (const Error& error) {
    gpu().fault = error.what();
    return code_of_failure;
  } catch (const std::bad_alloc&) {
    gpu().fault = "this machine's memory is too small";
    return HONE_CUDA_ERROR_OUT_OF_MEMORY;
  }
}

int submit(const Launch& launch) {
  return attempt(HONE_CUDA_ERROR_LAUNCH_FAILED, [&] { run(launch, gpu().memory, gpu().counts); });
}

Launch launch_of(void* function, unsigned blocks, unsigned threads, unsigned shared_bytes,
                 void** parameters) {
  Launch launch{static_cast<Entry*>(function), blocks, threads, shared_bytes};
  for (const void* parameter : std::span(parameters, parameter_count(*launch.entry)))
    launch.parameters.push_back(*static_cast<const uint64_t*>(parameter));
  return launch;
}

template <typename Value>
int give(Value* place, std::type_identity_t<Value> value) {
  *place = std::move(value);
  return HONE_CUDA_SUCCESS;
}

// For a call with nothing to do.
template <typename... Parameters>
int succeed(Parameters... /*unused*/) {
  return HONE_CUDA_SUCCESS;
}

void add_device_calls(HoneCuda& cuda) {
  cuda.device_attribute = [](int* value, int attribute, int) {
    return give(value,
                attribute == HONE_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN ? INT32_MAX : 99);
  };
  cuda.current_context = [](void** context) { return give(context, &gpu()); };
  cuda.current_device = [](int* device) { return give(device, 0); };
  cuda.create_stream = cuda.create_event = [](void** handle, unsigned) { return give(handle, &gpu()); };
  cuda.milliseconds_between = [](float* time, void*, void*) { return give(time, 0); };
}

void add_memory_calls(HoneCuda& cuda) {
  static constexpr int kInvalid = HONE_CUDA_ERROR_INVALID_VALUE;
  cuda.allocate = [](uint64_t* address, size_t bytes) {
    return attempt(kInvalid, [&] { *address = gpu().memory.allocate(bytes); });
  };
  cuda.deallocate = [](uint64_t address) { return gpu().memory.release(address) ? 0 : kInvalid; };
  cuda.allocate_pinned = [](void** memory, size_t bytes) {
    return attempt(kInvalid, [&] { *memory = new std::byte[bytes]; });
  };
  cuda.deallocate_pinned = [](void* memory) {
    return attempt(0, [&] { delete[] static_cast<std::byte*>(memory); });
  };
  cuda.upload = [](uint64_t to, const void* from, size_t bytes, void*) {
    return attempt(kInvalid, [&] { std::memcpy(gpu().memory.at(to, bytes), from, bytes); });
  };
  cuda.download = [](void* to, uint64_t from, size_t bytes, void*) {
    return attempt(kInvalid, [&] { std::memcpy(to, gpu().memory.at(from, bytes), bytes); });
  };
  cuda.fill = [](uint64_t to, unsigned char value, size_t bytes, void*) {
    return attempt(kInvalid, [&] { std::memset(gpu().memory.at(to, bytes), value, bytes); });
  };
}

void add_code_calls(HoneCuda& cuda) {
  cuda.load_module = [](void** module, const void* text) -> int {
    if (std::string_view(static_cast<const char*>(text)).starts_with("\177ELF"))
      return HONE_CUDA_ERROR_NO_BINARY_FOR_GPU;
    return attempt(HONE_CUDA_ERROR_INVALID_PTX,
                   [&] { *module = new Module(static_cast<const char*>(text), gpu().memory); });
  };
  cuda.unload_module = [](void* module) { return attempt(0, [&] { delete static_cast<Module*>(module); }); };
  cuda.find_function = [](void** function, void* module, const char* name) -> int {
    *function = const_cast<Entry*>(static_cast<Module*>(module)->find(name));
    return *function != nullptr ? HONE_CUDA_SUCCESS : HONE_CUDA_ERROR_NOT_FOUND;
  };
  cuda.launch = [](void* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                   unsigned shared_bytes, void*, void** parameters,
                   void**) { return submit(launch_of(function, blocks, threads, shared_bytes, parameters)); };
}

void add_graph_calls(HoneCuda& cuda) {
  cuda.create_graph = [](void** graph, unsigned) { return give(graph, new Graph()); };
  cuda.add_kernel_node = [](void** node, void* graph, void* const*, size_t, const void* description) {
    const auto& it = *static_cast<const HoneKernelNode*>(description);
    static_cast<Graph*>(graph)->push_back(
        launch_of(it.function, it.blocks[0], it.threads[0], it.shared_bytes, it.parameters));
    return give(node, graph);
  };
  cuda.instantiate = [](void** replay, void* graph, unsigned long long) {
    return give(replay, new Graph(*static_cast<Graph*>(graph)));
  };
  cuda.destroy_graph = cuda.destroy_replay = [](void* graph) {
    return attempt(0, [&] { delete static_cast<Graph*>(graph); });
  };
  cuda.replay = [](void* graph, void*) {
    for (const Launch& launch : *static_cast<Graph*>(graph)) {
      if (const int result = submit(launch); result != 0) return result;
    }
    return 0;
  };
}

HoneCuda make_driver() {
#define SUCCEED(name, symbol, parameters) succeed,
  HoneCuda cuda{HONE_CUDA_CALLS(SUCCEED)};
  for (const auto add : {add_device_calls, add_memory_calls, add_code_calls, add_graph_calls}) add(cuda);
  return cuda;
}

}  // namespace

const HoneCuda& driver() {
  static const HoneCuda kDriver = make_driver();
  return kDriver;
}

void* find_call(const char* symbol) {
#define MATCH(name, own_symbol, parameters) \
  if (std::strcmp(symbol, #own_symbol) == 0) return reinterpret_cast<void*>(driver().name);
  HONE_CUDA_CALLS(MATCH)
  return nullptr;
}

const std::string& last_fault() { return gpu().fault; }
const Counts& counts() { return gpu().counts; }

}  // namespace hone::ptx
