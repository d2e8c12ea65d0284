// A generated library, loaded into this process as a user's program would load it.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "support/tensor.h"

namespace hone::cli {

struct Manifest {
  struct Port {
    std::string name;
    DType dtype = DType::float32;
    std::vector<std::string> shape;  // A fixed extent is its digits.
    double min = 0;                  // Of values that an input accepts.
    double max = 0;
  };
  struct Dim {
    std::string name;
    int64_t min = 0;
    int64_t max = 0;
    int64_t step = 1;
  };
  struct Kernel {
    std::string task;
    std::string kind;
    std::string shape;
    int64_t flop = 0;
  };

  std::string target;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Dim> dims;
  std::vector<Kernel> kernels;
  std::vector<int64_t> steps;
};

class LoadedLibrary {
 public:
  // `place` is a folder with one library, or a library's .so or .json.
  LoadedLibrary(const std::filesystem::path& place, int threads);

  const Manifest& manifest() const { return manifest_; }

  // Reads the inputs that `flags` name, each "NAME=FILE.npy". With `make_up_others` it invents the rest, at
  // these dimensions or else the largest.
  void set_inputs(const std::vector<std::string>& flags, bool make_up_others,
                  std::map<std::string, int64_t> dims = {});

  // Adds each step's nanoseconds to `times`, unless that is null.
  void run(int64_t* times = nullptr);
  const std::vector<Tensor>& outputs() const { return outputs_; }

 private:
  template <typename Function>
  Function* function(const std::string& suffix) const;
  void check(int status) const;
  void make_outputs();

  std::string name_;
  std::unique_ptr<void, int (*)(void*)> handle_;
  std::unique_ptr<void, void (*)(void*)> session_;
  int (*profile_)(void*, void* const*, void* const*, const int64_t*, int64_t*) = nullptr;
  Manifest manifest_;
  std::vector<int64_t> dims_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<void*> addresses_;  // Of the inputs, and then the outputs.
};

}  // namespace hone::cli
