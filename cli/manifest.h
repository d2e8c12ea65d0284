// Parses a library's manifest, and reads or makes up inputs that match it.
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
    std::vector<std::string> shape;  // Each extent is a decimal number, or a dynamic extent's name.
    double min = 0;                  // `min` and `max` bound the values that an input accepts.
    double max = 0;
    bool depends_on_data = false;  // Whether an output's shape depends on the input values.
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
    // The dimensions that count a run's own positions, and all positions. Each is empty if no input has it.
    std::string fresh;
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

// Reads the tensors that a flag's `values` name, each "NAME=FILE.npy" for one of `ports`. `noun` is "input"
// or "output".
std::map<std::string, Tensor> read_tensors(const std::string& flag, const std::string& noun,
                                           const std::vector<std::string>& values,
                                           const std::vector<Manifest::Port>& ports);

// Parses values of --dim, each of which must be a single size and not a range.
std::map<std::string, int64_t> fixed_sizes(const std::vector<std::string>& flags);

struct Inputs {
  std::vector<Tensor> tensors;
  std::vector<int64_t> dims;
  bool are_made_up = false;  // Whether any of the tensors is made up.
};

// Reads the inputs that `flags` name, each "NAME=FILE.npy". With `make_up_others`, it makes up the rest. A
// dimension that neither `dims` nor a file fixes takes its maximum, except that a decoder gets a prompt, by
// default of at most 128 positions.
Inputs gather_inputs(const Manifest& manifest, const std::vector<std::string>& flags, bool make_up_others,
                     std::map<std::string, int64_t> dims);

}  // namespace hone::cli
