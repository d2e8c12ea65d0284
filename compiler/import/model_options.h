// The options that the user gives with a model file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/operators.h"

namespace hone {

struct ModelOptions {
  std::vector<std::string> dims;    // Each as given to --dim: "NAME=V".
  std::vector<std::string> shapes;  // Each as given to --shape: "INPUT=1x3x224x224".
  std::string precision = "fp32";
  bool no_winograd = false;
  std::string signature;               // A TFLite signature's key. Empty for the default one.
  std::string max_error;               // As given to --max-error: "2%". Empty for no budget.
  std::vector<std::string> constants;  // Each as `inline_constant` gives it: "INPUT=1,2" or "INPUT=[1x2]1,2".
  std::vector<std::string> states;     // Each as given to --state: "INPUT=OUTPUT".
  std::optional<int64_t> max_extent;
  std::optional<int64_t> context;
  bool last_position = false;
  std::string cache_precision;  // "fp16", or empty for the model's own.
};

// In each of these functions, malformed or conflicting options are bad input.

// The options as one JSON object. Equivalent options give the same text, however they were ordered or spelt.
std::string canonical_json(const ModelOptions& options);

// The reverse of `canonical_json`.
ModelOptions parse_model_options(const std::string& json);

// The arithmetic of matmuls and convolutions under this --precision.
op::Arithmetic arithmetic_for(const std::string& precision);

// "2%" as a fraction.
double parse_percentage(const std::string& text, const std::string& flag);

// The value of --max-error, as a fraction. 0 if it is empty.
double parse_error_budget(const std::string& max_error);

struct DimBinding {
  int64_t min = 0;
  int64_t max = 0;
  int64_t step = 1;               // Every size is a multiple of it.
  std::vector<int64_t> tuned_at;  // The sizes after "@", ascending. Empty unless the user gave some.

  bool operator==(const DimBinding&) const = default;
};

std::string to_string(const DimBinding& binding);
std::map<std::string, DimBinding> parse_dims(const std::vector<std::string>& flags);

// An extent that a model or --shape declares: a number, a name, or neither.
struct DeclaredExtent {
  int64_t value = -1;
  std::string name;

  bool operator==(const DeclaredExtent&) const = default;
};

using DeclaredShape = std::vector<DeclaredExtent>;

std::map<std::string, DeclaredShape> parse_shapes(const std::vector<std::string>& flags);

struct ConstantBinding {
  std::optional<DeclaredShape> shape;  // Present if the value came from a .npy file.
  std::vector<std::string> numbers;    // Each in its shortest form.

  bool operator==(const ConstantBinding&) const = default;
};

// Replaces a .npy file's name in a --constant value with the file's shape and numbers, so that the options
// can be sent elsewhere without the file.
std::string inline_constant(const std::string& flag);
std::map<std::string, ConstantBinding> parse_constants(const std::vector<std::string>& flags);

// The flags that give these options. A constant of many numbers is shown as a file.
std::string to_flags(const ModelOptions& options);

}  // namespace hone
