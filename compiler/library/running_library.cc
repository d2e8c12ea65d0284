#include "compiler/library/running_library.h"

#include <algorithm>

#include "gpu_emulator/driver.h"
#include "runtime/kernel_abi.h"
#include "support/error.h"

namespace hone {
namespace {

SharedObject build(const Program& program, const Machine& machine, const Plan& plan) {
  const TemporaryFolder folder;
  Compilation(program, machine).write_shared_library(plan, {"net"}, folder.path() / "libnet.so");
  return SharedObject::from_file(folder.path() / "libnet.so");
}

}  // namespace

RunningLibrary::RunningLibrary(const Program& program, const Machine& machine, const Plan& plan)
    : outputs_(program.outputs), library_(build(program, machine, plan)) {
  if (machine.target.is_gpu())
    reinterpret_cast<void (*)(HoneCudaFinder)>(library_.symbol("net_use_driver"))(ptx::find_call);
}

std::vector<Tensor> RunningLibrary::run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                                        int threads) const {
  void* session = nullptr;
  const auto explain = reinterpret_cast<const char* (*)(void*, int)>(library_.symbol("net_explain"));
  const auto call = [&]<typename... Arguments>(const char* name, Arguments... arguments) {
    const int status = reinterpret_cast<int (*)(Arguments...)>(library_.symbol(name))(arguments...);
    if (status == HONE_GPU_FAILED) throw failure(ptx::last_fault());
    if (status != 0) throw bad_input(explain(session, status));
  };
  std::vector<Tensor> outputs;
  std::vector<void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(input.bytes().data());
  for (const ProgramPort& port : outputs_) {
    std::vector<int64_t> shape(port.type.shape.size() + 1);
    call("net_output_shape", static_cast<int>(outputs.size()), dims.data(), shape.data());
    shape.pop_back();
    // So that an element which is left unwritten shows.
    std::ranges::fill(outputs.emplace_back(port.type.dtype, shape).bytes(), std::byte{0x7f});
    addresses.push_back(outputs.back().bytes().data());
  }
  call("net_create", threads, &session);
  const std::unique_ptr<void, void (*)(void*)> owner(
      session, reinterpret_cast<void (*)(void*)>(library_.symbol("net_destroy")));
  call("net_run", session, addresses.data(), addresses.data() + inputs.size(), dims.data());
  return outputs;
}

}  // namespace hone
