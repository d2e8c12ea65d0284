// Inside this folder: what importing is for every format. It binds the inputs, has the format's importer
// write the graph until the sizes are settled, and lists in one error all that stands in the way.
#pragma once

#include <memory>

#include "compiler/import/declared_outputs.h"
#include "support/error.h"

namespace hone {

// Adds a model's nodes and outputs, given a value for each of its inputs. It notes what it cannot do in the
// writer's refusal. An input that could not be added has an undefined value.
using WriteModel = std::function<void(GraphWriter& writer, const std::vector<Value>& inputs)>;

// A refusal that other flags may overcome.
class NeedsFlags : public Error {
 public:
  NeedsFlags(const std::string& message, const ModelOptions& mended)
      : Error(Fault::bad_input, message), mended_(std::make_shared<ModelOptions>(mended)) {}

  const ModelOptions& mended() const { return *mended_; }

 private:
  std::shared_ptr<const ModelOptions> mended_;
};

// `file` is for the command line that a refusal suggests.
Graph translate(const DeclaredPorts& declared, const ModelOptions& options, const WriteModel& write,
                const std::string& file);

}  // namespace hone
