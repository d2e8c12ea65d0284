// A model's inputs, with --dim, --shape, --constant, --state and --context applied.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/import/decoder_ports.h"
#include "compiler/import/model_options.h"
#include "compiler/import/value.h"

namespace hone {

class InputBinder {
 public:
  // Flags that do not suit the inputs are bad input.
  InputBinder(std::vector<DeclaredInput> inputs, const std::vector<std::string>& outputs,
              const ModelOptions& options);

  // Adds the inputs and their dynamic dimensions to an empty graph, and gives each input's value. A dimension
  // that no flag binds gets a wide range.
  std::vector<Value> add_to(GraphWriter& writer) const;

  // Makes state of the outputs that --state names and of the caches, once the graph has all of its own.
  void connect_state(GraphWriter& writer) const;

  // What the flags lack, after an import has inferred these rules.
  struct Shortfall {
    std::vector<std::string> unbound;   // "batch", or "the shape of input 'x'".
    std::vector<std::string> narrowed;  // The errors that rule out some of a --dim's sizes.
    ModelOptions mended;                // The options with sizes that the model takes.
  };
  Shortfall shortfall(const SizeRules& rules) const;

 private:
  void note_names(const std::optional<DeclaredShape>& shape);
  void apply_shape(const std::string& flag, const std::string& name, const DeclaredShape& shape);
  DeclaredInput& input_named(const std::string& flag, const std::string& name);
  void read_state(const std::string& flag);
  void bind_context();
  bool is_passed(const DeclaredInput& input) const;
  // The input's shape, with a name for each extent that is not fixed.
  DeclaredShape shape_of(const DeclaredInput& input) const;
  void add_dimensions(GraphWriter& writer) const;
  void add_context(GraphWriter& writer) const;
  Expr extent_named(GraphWriter& writer, const std::string& name) const;

  std::vector<DeclaredInput> inputs_;
  ModelOptions options_;
  std::map<std::string, DimBinding> dims_;
  std::map<std::string, ConstantBinding> constants_;
  std::map<std::string, std::string> states_;  // Each input's output.
  std::map<std::string, DeclaredExtent> implied_;
  std::set<std::string> names_;
  std::optional<DecoderPorts> decoder_;
};

}  // namespace hone
