#include "tests/kit/compiled.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "device_agent/probe/emulator.h"
#include "device_agent/probe/loaded_code.h"
#include "runtime/kernel_abi.h"
#include "support/host.h"

namespace hone::test {
namespace {

bool is_foreign(const Target& target) {
  return target.architecture != Architecture::x86_64 && !target.is_gpu();
}

const Emulator& emulator_of(const Target& target) {
  static std::map<std::string, Emulator> emulators;
  return emulators.try_emplace(target.name, target).first->second;
}

}  // namespace

Machine runnable_machine(const std::string& target, int threads) {
  Machine machine{parse_target(target), threads};
  const Target host = parse_target("host");
  if (runs_on(machine.target, host) || machine.target.architecture != Architecture::x86_64) return machine;
  if (machine.target.vector_bytes > host.vector_bytes) machine.target.cpu = host.cpu;
  machine.target.features.clear();
  return machine;
}

std::filesystem::path runner_program() { return this_program().parent_path() / "../bin/hone-runner"; }

LocalRunner runner_for(const Target& target) {
  if (target.is_gpu()) {
    setenv("LD_LIBRARY_PATH", (this_program().parent_path() / "cuda").c_str(), 1);
    setenv("STAND_IN_CUDA", ("capability=" + std::to_string(target.capability)).c_str(), 1);
    return LocalRunner(runner_program(), {.gpu = 0});
  }
  if (!is_foreign(target)) return LocalRunner(runner_program());
  const Emulator& emulator = emulator_of(target);
  return LocalRunner(runner_program(),
                     {.probe = runner::confined_command(
                          runner_program(), {usable_memory(), emulator.folder(), 0, emulator.command()})});
}

Compiled::Compiled(const Graph& graph, const Machine& machine)
    : program_(partition(graph, machine.target)), machine_(machine), compilation_(program_, machine) {}

void Compiled::load(const Plan& plan) {
  if (is_foreign(machine_.target))
    return compilation_.write_shared_library(plan, {"net"}, foreign_.emplace().path() / "libnet.so");
  library_ = std::make_unique<RunningLibrary>(program_, machine_, plan);
}

std::vector<Tensor> Compiled::run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                                  int threads) {
  if (!library_ && !foreign_) load({});
  return foreign_ ? emulate(inputs, dims, threads) : library_->run(inputs, dims, threads);
}

std::vector<Tensor> Compiled::emulate(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                                      int threads) {
  Probe probe(emulator_of(machine_.target).command());
  LoadedModel model(probe, foreign_->path() / "libnet.so", "net");
  std::vector<Tensor> outputs;
  for (const ProgramPort& port : program_.outputs) {
    std::vector<int64_t> shape;
    for (const Expr& extent : port.type.shape) shape.push_back(evaluate_extent(extent, dims));
    std::ranges::fill(outputs.emplace_back(port.type.dtype, shape).bytes(), std::byte{0x7f});
  }
  std::vector<GuardedBuffer> buffers;
  const auto place = [&](std::span<const std::byte> bytes, int64_t alignment) {
    const Pointer address =
        buffers.emplace_back(probe, std::ssize(bytes), Placement{alignment}, "a tensor").address();
    probe.write(address, bytes);
    return address;
  };
  std::vector<Pointer> ports;
  for (const auto* tensors : {&inputs, &std::as_const(outputs)}) {
    for (const Tensor& tensor : *tensors) ports.push_back(place(tensor.bytes(), size_of(tensor.dtype())));
  }
  model.bind(ports, std::ssize(inputs), place(std::as_bytes(std::span(dims)), sizeof(int64_t)));
  int32_t status = model.create_session(threads);
  if (status == HONE_OK) status = model.run().status();
  if (status != HONE_OK) throw bad_input(model.explain(status));
  for (size_t i = 0; i < outputs.size(); ++i) probe.read(ports[inputs.size() + i], outputs[i].bytes());
  return outputs;
}

}  // namespace hone::test
