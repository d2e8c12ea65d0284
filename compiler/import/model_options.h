// What the user says about a model, beside its file.
#pragma once

#include <string>
#include <vector>

namespace hone {

struct ModelOptions {
  std::vector<std::string> dims;    // Each as given to --dim: "NAME=V".
  std::vector<std::string> shapes;  // Each as given to --shape: "INPUT=1x3x224x224".
  std::string precision = "fp32";
};

// One JSON object that is equal for options that mean the same, however they were ordered and spelt.
// Malformed or conflicting options are bad input.
std::string canonical_json(const ModelOptions& options);

// The reverse of `canonical_json`.
ModelOptions parse_model_options(const std::string& json);

}  // namespace hone
