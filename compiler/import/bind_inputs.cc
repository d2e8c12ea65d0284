#include "compiler/import/bind_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace hone {
namespace {

std::string to_string(const DeclaredShape& shape, const char* unknown) {
  std::vector<std::string> extents;
  for (const DeclaredExtent& extent : shape) {
    extents.push_back(extent.value >= 0     ? std::to_string(extent.value)
                      : extent.name.empty() ? unknown
                                            : extent.name);
  }
  return fmt::format("{}", fmt::join(extents, ","));
}

class Binder {
 public:
  Binder(std::vector<DeclaredInput> inputs, const ModelOptions& options)
      : inputs_(std::move(inputs)), dims_(parse_dims(options.dims)) {
    for (const DeclaredInput& input : inputs_) note_names(input.shape);
    for (const auto& [name, shape] : parse_shapes(options.shapes)) apply_shape(name, shape);
    for (const auto& dim : dims_) {
      if (names_.contains(dim.first)) continue;
      throw bad_input(fmt::format(
          "--dim {}: no input has such a dimension; {}", dim.first,
          names_.empty() ? "none has a name" : "they have " + list_in_words({names_.begin(), names_.end()})));
    }
  }

  void add_to(Graph& graph) {
    check_all_bound();
    for (const DeclaredInput& input : inputs_) {
      Shape shape;
      for (const DeclaredExtent& extent : input.shape.value_or(DeclaredShape()))
        shape.push_back(extent_of(extent, graph));
      try {
        graph.add_input(input.name, {input.dtype, shape});
      } catch (const Error& error) {
        throw error.within("input '" + input.name + "'");
      }
    }
  }

 private:
  void note_names(const std::optional<DeclaredShape>& shape) {
    for (const DeclaredExtent& extent : shape.value_or(DeclaredShape())) {
      if (!extent.name.empty()) names_.insert(extent.name);
    }
  }

  // A number or a name that stands in a named extent's place stands for that name in the other inputs too.
  void apply_shape(const std::string& name, const DeclaredShape& shape) {
    const auto input = std::ranges::find(inputs_, name, &DeclaredInput::name);
    if (input == inputs_.end()) {
      std::vector<std::string> known;
      for (const DeclaredInput& other : inputs_) known.push_back(other.name);
      throw bad_input(
          fmt::format("--shape {}: there is no such input; the model has {}", name, list_in_words(known)));
    }
    const DeclaredShape declared = input->shape.value_or(DeclaredShape(shape.size()));
    const auto conflict = [&](const std::string& other) {
      return bad_input(fmt::format("--shape {}={} conflicts with {}", name, to_string(shape, "?"), other));
    };
    if (declared.size() != shape.size()) throw conflict("the model's " + to_string(declared, "?"));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (declared[axis].value >= 0 && declared[axis] != shape[axis])
        throw conflict("the model's " + to_string(declared, "?"));
      const std::string& dim = declared[axis].name;
      if (dim.empty()) continue;
      const int64_t value = shape[axis].value;
      if (value >= 0 && dims_.contains(dim) && dims_[dim] != DimBinding{value, value})
        throw conflict("--dim " + dim);
      implied_.try_emplace(dim, shape[axis]);
    }
    input->shape = shape;
    note_names(shape);
  }

  DeclaredExtent resolved(const DeclaredExtent& extent) const {
    return !dims_.contains(extent.name) && implied_.contains(extent.name) ? implied_.at(extent.name) : extent;
  }

  void check_all_bound() const {
    std::vector<std::string> causes;
    std::vector<std::string> flags;
    const auto ask = [&](const std::string& cause, const std::string& flag) {
      if (std::ranges::count(flags, flag) > 0) return;
      causes.push_back(cause);
      flags.push_back(flag);
    };
    for (const DeclaredInput& input : inputs_) {
      const DeclaredShape shape = input.shape.value_or(DeclaredShape(1));
      if (std::ranges::count(shape, DeclaredExtent()) > 0) {
        const std::string text =
            to_string(shape, "1") + (shape.size() == 1 && !shape[0].name.empty() ? "," : "");
        ask("the shape of input '" + input.name + "'", "--shape " + shell_word(input.name + "=" + text));
      }
      for (const DeclaredExtent& extent : shape) {
        const std::string name = resolved(extent).name;
        if (!name.empty() && !dims_.contains(name)) ask(name, "--dim " + shell_word(name + "=1"));
      }
    }
    if (flags.empty()) return;
    throw bad_input(fmt::format("the model does not fix {}. Add these flags, with your own sizes:\n  {}",
                                list_in_words(causes), fmt::join(flags, " ")));
  }

  Expr extent_of(const DeclaredExtent& declared, Graph& graph) const {
    const DeclaredExtent extent = resolved(declared);
    if (extent.name.empty()) return extent.value;
    const DimBinding& binding = dims_.at(extent.name);
    if (binding.min == binding.max) return binding.min;
    const auto known =
        std::ranges::find_if(graph.dims, [&](const Expr& dim) { return dim->name == extent.name; });
    const Expr dim = known != graph.dims.end()
                         ? *known
                         : graph.dims.emplace_back(
                               dimension(extent.name, std::ssize(graph.dims), {binding.min, binding.max}));
    // The same number, in a form in which divisions by the step's factors are exact.
    return dim / binding.step * binding.step;
  }

  std::vector<DeclaredInput> inputs_;
  std::map<std::string, DimBinding> dims_;
  std::map<std::string, DeclaredExtent> implied_;
  std::set<std::string> names_;
};

}  // namespace

void bind_inputs(const std::vector<DeclaredInput>& inputs, const ModelOptions& options, Graph& graph) {
  Binder(inputs, options).add_to(graph);
}

}  // namespace hone
