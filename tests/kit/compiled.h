// A graph as a library, loaded into the test.
#pragma once

#include <filesystem>
#include <memory>

#include "compiler/library/running_library.h"

namespace hone::test {

// The named target. Where this processor lacks AVX-512, its kernels keep their vectors, masks and tiles, and
// LLVM splits them into AVX2 instructions. Dot products that it lacks are written out.
Machine runnable_machine(const std::string& target = "host", int threads = 1);

std::filesystem::path runner_program();

class Compiled {
 public:
  explicit Compiled(const Graph& graph, const Machine& machine = runnable_machine());

  const Compilation& compilation() const { return compilation_; }
  void load(const Plan& plan);

  // With the defaults, unless a plan was loaded. A status other than success is bad input.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims = {},
                          int threads = 0);

 private:
  Program program_;
  Machine machine_;
  Compilation compilation_;
  std::unique_ptr<RunningLibrary> library_;
};

}  // namespace hone::test
