#include "tests/kit/compiled.h"

#include <dlfcn.h>

#include "support/error.h"
#include "support/files.h"
#include "support/subprocess.h"

namespace hone::test {

Machine runnable_machine(const std::string& target, int threads) {
  Machine machine{parse_target(target), threads};
  const Target host = parse_target("host");
  if (runs_on(machine.target, host)) return machine;
  if (machine.target.vector_bytes > host.vector_bytes) machine.target.cpu = host.cpu;
  machine.target.features.clear();
  return machine;
}

std::filesystem::path runner_program() { return this_program().parent_path() / "../bin/hone-runner"; }

Compiled::Compiled(const Graph& graph, const Machine& machine)
    : program_(partition(graph, machine.target)),
      compilation_(program_, machine),
      library_(nullptr, dlclose) {}

void Compiled::load(const Plan& plan) {
  library_.reset();
  const TemporaryFolder folder;
  compilation_.write_shared_library(plan, {"net"}, folder.path() / "libnet.so");
  library_.reset(dlopen((folder.path() / "libnet.so").c_str(), RTLD_NOW));
  if (!library_) throw failure(dlerror());
}

std::vector<Tensor> Compiled::run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                                  int threads) {
  if (!library_) load({});
  const auto call = [&]<typename... Arguments>(const char* name, Arguments... arguments) {
    const int status = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_.get(), name))(arguments...);
    if (status != 0) throw bad_input(std::string(name) + " returned " + std::to_string(status));
  };
  std::vector<Tensor> outputs;
  std::vector<void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(input.bytes().data());
  for (const ProgramPort& port : program_.outputs) {
    std::vector<int64_t> shape(port.type.shape.size() + 1);
    call("net_output_shape", static_cast<int>(outputs.size()), dims.data(), shape.data());
    shape.pop_back();
    std::ranges::fill(outputs.emplace_back(port.type.dtype, shape).bytes(), std::byte{0x7f});
    addresses.push_back(outputs.back().bytes().data());
  }
  void* session = nullptr;
  call("net_create", threads, &session);
  const std::unique_ptr<void, void (*)(void*)> owner(
      session, reinterpret_cast<void (*)(void*)>(dlsym(library_.get(), "net_destroy")));
  call("net_run", session, addresses.data(), addresses.data() + inputs.size(), dims.data());
  return outputs;
}

}  // namespace hone::test
