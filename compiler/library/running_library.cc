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
    : library_(build(program, machine, plan)) {
  for (const ProgramPort& port : program.outputs) outputs_.push_back(port.type);
  if (machine.target.is_gpu())
    reinterpret_cast<void (*)(HoneCudaFinder)>(symbol("use_driver"))(ptx::find_call);
}

RunningLibrary::RunningLibrary(std::vector<TensorType> outputs, const std::filesystem::path& file,
                               std::string name)
    : outputs_(std::move(outputs)), library_(SharedObject::from_file(file)), name_(std::move(name)) {}

template <typename... Arguments>
void RunningLibrary::Session::call(const char* function, Arguments... arguments) const {
  const int status = reinterpret_cast<int (*)(Arguments...)>(library_.symbol(function))(arguments...);
  if (status == HONE_GPU_FAILED) throw failure(ptx::last_fault());
  if (status != 0)
    throw bad_input(
        reinterpret_cast<const char* (*)(void*, int)>(library_.symbol("explain"))(session_.get(), status));
}

RunningLibrary::Session::Session(const RunningLibrary& library, int threads)
    : library_(library),
      session_(nullptr, reinterpret_cast<void (*)(void*)>(library.symbol("destroy"))),
      outputs_(library.outputs_.size()) {
  void* session = nullptr;
  call("create", threads, &session);
  session_.reset(session);
}

void RunningLibrary::Session::rewind() { call("rewind", session_.get(), int64_t{0}); }

const std::vector<Tensor>& RunningLibrary::Session::run(const std::vector<Tensor>& inputs,
                                                        const std::vector<int64_t>& dims) {
  std::vector<void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(input.bytes().data());
  for (size_t index = 0; index < outputs_.size(); ++index) {
    const TensorType& type = library_.outputs_[index];
    std::vector<int64_t> shape(type.shape.size() + 1);
    call("output_shape", static_cast<int>(index), dims.data(), shape.data());
    shape.pop_back();
    Tensor& output = outputs_[index];
    if (output.size() == 0 || output.shape() != shape) {
      output = Tensor(type.dtype, shape);
      // Poison the output, so that an unwritten element is noticed.
      std::ranges::fill(output.bytes(), std::byte{0x7f});
    }
    addresses.push_back(output.bytes().data());
  }
  call("run", session_.get(), addresses.data(), addresses.data() + inputs.size(), dims.data());
  results_ = outputs_;
  for (size_t index = 0; index < results_.size(); ++index) {
    std::vector<int64_t> shape(results_[index].shape().size() + 1);
    call("result_shape", session_.get(), static_cast<int>(index), shape.data());
    shape.pop_back();
    if (shape == results_[index].shape()) continue;
    Tensor& result = results_[index] = Tensor(results_[index].dtype(), shape);
    std::copy_n(outputs_[index].bytes().begin(), result.bytes().size(), result.bytes().begin());
  }
  return results_;
}

}  // namespace hone
