// The ports and metadata that a model file declares, before any size is chosen.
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
    std::string type;  // NumPy's name for the element type. Empty if hone does not support it.
    std::optional<DeclaredShape> shape;
    std::string format;  // A narrow type's name (narrow_types.h). `type` is then that of its bit patterns.
  };

  std::vector<Port> inputs;  // Without those that are constants.
  std::vector<Port> outputs;
  std::set<std::string> unsupported;              // The model's operators that hone does not support.
  std::map<std::string, std::string> properties;  // Under ONNX's names: "producer_name", "doc_string"...
  std::map<std::string, std::string> metadata;    // The keys that the model's author chose.
};

}  // namespace hone
