// Compiles a program into a library, and loads it into this process. A GPU target runs on the emulator.
#pragma once

#include "compiler/library/compilation.h"
#include "compiler/tasks/program.h"
#include "support/shared_object.h"

namespace hone {

class RunningLibrary {
 public:
  RunningLibrary(const Program& program, const Machine& machine, const Plan& plan = {});
  // Loads a library that is already built for this processor. Its symbols start with `name`.
  RunningLibrary(std::vector<TensorType> outputs, const std::filesystem::path& file, std::string name);

  // Keeps its threads and memory between runs. A failing status is thrown as bad input, or as a failure if
  // the GPU faulted.
  class Session {
   public:
    // With 0 threads, it uses the number that the library was built for. The library must outlive it.
    Session(const RunningLibrary& library, int threads);

    // The next run overwrites the results.
    const std::vector<Tensor>& run(const std::vector<Tensor>& inputs, const std::vector<int64_t>& dims);

    // Resets the model's state.
    void rewind();

   private:
    template <typename... Arguments>
    void call(const char* function, Arguments... arguments) const;

    const RunningLibrary& library_;
    std::unique_ptr<void, void (*)(void*)> session_;
    std::vector<Tensor> outputs_;  // Allocated at the outputs' upper-bound shapes.
    std::vector<Tensor> results_;
  };

  // Runs once, in a fresh session.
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
