#include "tests/kit/compiled.h"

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
    : program_(partition(graph, machine.target)), machine_(machine), compilation_(program_, machine) {}

void Compiled::load(const Plan& plan) {
  library_ = std::make_unique<RunningLibrary>(program_, machine_, plan);
}

std::vector<Tensor> Compiled::run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                                  int threads) {
  if (!library_) load({});
  return library_->run(inputs, dims, threads);
}

}  // namespace hone::test
