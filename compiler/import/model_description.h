// What a model's file says of itself, before any size is chosen.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/import/model_options.h"

namespace hone {

struct ModelDescription {
  struct Port {
    std::string name;
    std::string type;  // NumPy's name for it. Empty for one that hone lacks.
    std::optional<DeclaredShape> shape;
    std::string format;  // A narrow type's name. `type` is then that of its bit patterns.
  };

  std::vector<Port> inputs;  // Those that are no constants.
  std::vector<Port> outputs;
  std::set<std::string> unsupported;              // Operators that it needs, and hone lacks.
  std::map<std::string, std::string> properties;  // Under ONNX's names: "producer_name", "doc_string"...
  std::map<std::string, std::string> metadata;    // The keys that the model's author chose.
};

}  // namespace hone
