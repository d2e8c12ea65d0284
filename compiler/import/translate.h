// Inside this folder: the import driver that ONNX and TFLite share. It binds the inputs, reruns the format's
// importer until no more size constraints are inferred, and reports all remaining problems in one error.
#pragma once

#include <memory>

#include "compiler/import/declared_outputs.h"
#include "support/error.h"

namespace hone {

// Adds a model's nodes and outputs, given a value for each of its inputs. It records failures in the writer's
// Refusal. An input that could not be added has an undefined value.
using WriteModel = std::function<void(GraphWriter& writer, const std::vector<Value>& inputs)>;

// An import error that different flags may fix. `mended` gives the suggested options.
class NeedsFlags : public Error {
 public:
  NeedsFlags(const std::string& message, const ModelOptions& mended)
      : Error(Fault::bad_input, message), mended_(std::make_shared<ModelOptions>(mended)) {}

  const ModelOptions& mended() const { return *mended_; }

 private:
  std::shared_ptr<const ModelOptions> mended_;
};

// `file` is only for the command line that an error suggests.
Graph translate(const DeclaredPorts& declared, const ModelOptions& options, const WriteModel& write,
                const std::string& file);

}  // namespace hone
