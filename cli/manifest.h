// What a library says of itself, and the inputs that suit it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/import/model_options.h"
#include "support/tensor.h"

namespace hone::cli {

struct Manifest {
  struct Port {
    std::string name;
    DType dtype = DType::float32;
    std::vector<std::string> shape;  // A fixed extent is its digits.
    double min = 0;                  // Of values that an input accepts.
    double max = 0;
    bool depends_on_data = false;  // Whether an output's shape does.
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
  struct Region {
    std::string shape;
    int64_t count = 0;
    std::string cover;
    std::string default_cover;
    std::vector<std::string> tasks;
  };

  struct Context {
    int64_t positions = 0;
    std::string fresh;  // These name dimensions, and are empty where no input has one.
    std::string total;
  };

  std::string target;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Dim> dims;
  std::vector<Kernel> kernels;
  std::vector<int64_t> steps;
  std::vector<Region> regions;
  std::string model_hash;
  ModelOptions options;
  std::optional<Context> context;
};

Manifest parse_manifest(const std::string& text);

// The files that a flag names, each "NAME=FILE.npy", for some of these ports. `noun` is "input" or "output".
std::map<std::string, Tensor> read_tensors(const std::string& flag, const std::string& noun,
                                           const std::vector<std::string>& values,
                                           const std::vector<Manifest::Port>& ports);

// From values of --dim, which must each be one size.
std::map<std::string, int64_t> fixed_sizes(const std::vector<std::string>& flags);

struct Inputs {
  std::vector<Tensor> tensors;
  std::vector<int64_t> dims;
  bool are_made_up = false;  // Some of them, at least.
};

// Reads those that `flags` name, each "NAME=FILE.npy". With `make_up_others` it invents the rest, at these
// dimensions or else the largest. A decoder's are then a prompt.
Inputs gather_inputs(const Manifest& manifest, const std::vector<std::string>& flags, bool make_up_others,
                     std::map<std::string, int64_t> dims);

}  // namespace hone::cli
