// A program as a library inside this process. A GPU is emulated.
#pragma once

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"
#include "support/shared_object.h"

namespace hone {

class RunningLibrary {
 public:
  RunningLibrary(const Program& program, const Machine& machine, const Plan& plan = {});

  // A status other than success is bad input. With 0 threads, it has the machine's.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims = {},
                          int threads = 0) const;

 private:
  std::vector<ProgramPort> outputs_;
  SharedObject library_;
};

}  // namespace hone
