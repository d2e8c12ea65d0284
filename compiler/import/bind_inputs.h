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
  // Flags that do not match the inputs are bad input.
  InputBinder(std::vector<DeclaredInput> inputs, const std::vector<std::string>& outputs,
              const ModelOptions& options);

  // Adds the inputs and their dynamic dimensions to an empty graph, and returns each input's value. A
  // dimension that no flag binds gets a guessed range, so that the import can go on.
  std::vector<Value> add_to(GraphWriter& writer) const;

  // Turns the --state pairs and the KV caches into state ports, and applies --last-position. Call it once the
  // graph has all its outputs.
  void connect_state(GraphWriter& writer) const;

  // What is missing or wrong in the flags, given the size rules that an import has inferred.
  struct Shortfall {
    std::vector<std::string> unbound;   // "batch", or "the shape of input 'x'".
    std::vector<std::string> narrowed;  // The errors that rule out some of a --dim's sizes.
    ModelOptions mended;                // The options, corrected to sizes that the model accepts.
  };
  Shortfall shortfall(const SizeRules& rules) const;

 private:
  void note_names(const std::optional<DeclaredShape>& shape);
  void apply_shape(const std::string& flag, const std::string& name, const DeclaredShape& shape);
  DeclaredInput& input_named(const std::string& flag, const std::string& name);
  void read_state(const std::string& flag);
  void bind_context();
  // Whether the library's caller passes this input: it is not a constant, state or a decoder's cache input.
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
  std::map<std::string, std::string> states_;  // From a state input's name to its output's.
  // The dimensions that --shape or --constant bind indirectly, by giving the shape of an input that has them.
  std::map<std::string, DeclaredExtent> implied_;
  std::set<std::string> names_;
  std::optional<DecoderPorts> decoder_;
};

}  // namespace hone
