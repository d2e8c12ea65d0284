// A graph as a library, loaded into the test.
#pragma once

#include <filesystem>
#include <memory>

#include "compiler/library/running_library.h"
#include "device_agent/local_runner.h"

namespace hone::test {

// The named target. Where this processor lacks AVX-512, its kernels keep their vectors, masks and tiles, and
// LLVM splits them into AVX2 instructions. Dot products that it lacks are written out. Other architectures
// are emulated.
Machine runnable_machine(const std::string& target = "host", int threads = 1);

std::filesystem::path runner_program();
// Here, under the target's emulator, or over the stand-in for CUDA's driver.
LocalRunner runner_for(const Target& target);

class Compiled {
 public:
  explicit Compiled(const Graph& graph, const Machine& machine = runnable_machine());

  const Compilation& compilation() const { return compilation_; }
  void load(const Plan& plan);

  // With the defaults, unless a plan was loaded. A status other than success is bad input.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims = {},
                          int threads = 0);

 private:
  std::vector<Tensor> emulate(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims,
                              int threads);

  Program program_;
  Machine machine_;
  Compilation compilation_;
  std::unique_ptr<RunningLibrary> library_;
  std::optional<TemporaryFolder> foreign_;  // Holds the library, if it must be emulated.
};

}  // namespace hone::test
