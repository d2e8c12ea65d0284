// A program as a library inside this process. A GPU is emulated.
#pragma once

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"
#include "support/shared_object.h"

namespace hone {

class RunningLibrary {
 public:
  RunningLibrary(const Program& program, const Machine& machine, const Plan& plan = {});
  // One that has been built for this processor, whose symbols start with `name`.
  RunningLibrary(std::vector<TensorType> outputs, const std::filesystem::path& file, std::string name);

  // It keeps its threads and its memory from run to run. A status other than success is bad input.
  class Session {
   public:
    // With 0 threads, it has the machine's. The library must outlive it.
    Session(const RunningLibrary& library, int threads);

    // The next run overwrites the results.
    const std::vector<Tensor>& run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims);

    // Clears its state.
    void rewind();

   private:
    template <typename... Arguments>
    void call(const char* function, Arguments... arguments) const;

    const RunningLibrary& library_;
    std::unique_ptr<void, void (*)(void*)> session_;
    std::vector<Tensor> outputs_;  // At their bounds.
    std::vector<Tensor> results_;
  };

  // In a session of its own.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims = {},
                          int threads = 0) const {
    return Session(*this, threads).run(inputs, dims);
  }

 private:
  void* symbol(const char* function) const { return library_.symbol(name_ + "_" + function); }

  std::vector<TensorType> outputs_;
  SharedObject library_;
  std::string name_ = "net";
};

}  // namespace hone
