// A model whose inputs were made dynamic after export still declares its outputs at the exported size: the
// input is [n, 4], and the output is declared as [1, 4]. Such a declaration must be accepted.
//
// The graph's symbolic extents show whether some size within the dimensions' ranges gives the declared
// number. They are not valid outside those ranges, so other sizes are tested by importing the model again
// with fixed inputs. The secant method picks those sizes, along one dimension at a time. For example, if n =
// 1 gives an output extent of 2 and the file declares 16, the next import tries n = 1 + (16 - 2) / 2 = 8.
#include "compiler/import/declared_outputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/expr/extents.h"
#include "compiler/expr/rewrite.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/found_extents.h"

namespace hone {
namespace {

constexpr int kSecantSteps = 4;
// After this many imports, the remaining declared extents are accepted unchecked.
constexpr size_t kMostImports = 64;

// A number that the file declares for an axis of an output.
struct Claim {
  size_t output = 0;
  size_t axis = 0;
  int64_t extent = 0;
};

// Searches the "open" input extents, which the file does not fix, for sizes that give a declared output
// extent.
class OpenExtents {
 public:
  OpenExtents(const Graph& graph, const std::vector<Shape>& shapes, const std::vector<DeclaredInput>& inputs,
              const ImportAt& import_at)
      : inputs_(inputs), import_at_(import_at) {
    const std::vector<int64_t> largest = largest_dims(graph.dims);
    std::map<std::string, Group> by_name;
    std::map<int64_t, Group> by_size;
    for (size_t input = 0; input < inputs.size(); ++input) {
      const Shape& shape = shapes[input];
      const DeclaredShape declared = inputs[input].shape.value_or(DeclaredShape(shape.size()));
      inputs_[input].shape = declared;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (declared[axis].value >= 0) continue;
        const size_t place = places_.size();
        places_.emplace_back(input, axis);
        bound_.push_back(evaluate_extent(shape[axis], largest));
        unbatched_.push_back(axis == 0 ? 1 : bound_.back());
        by_size[bound_.back()].push_back(place);
        if (declared[axis].name.empty())
          groups_.insert({place});
        else
          by_name[declared[axis].name].push_back(place);
      }
    }
    for (const auto& named : by_name) groups_.insert(named.second);
    for (const auto& alike : by_size) groups_.insert(alike.second);
  }

  // Whether some input sizes give the claimed extent. Most models are exported with a batch of 1, so the
  // search starts there.
  bool explain(const Claim& claim) {
    for (const Sizes& start : {unbatched_, bound_}) {
      for (const Group& group : groups_) {
        if (imports_.size() >= kMostImports || reaches(claim, start, group)) return true;
      }
    }
    return false;
  }

 private:
  using Sizes = std::vector<int64_t>;  // One for each open extent.
  using Group = std::vector<size_t>;   // Open extents that change together.

  bool reaches(const Claim& claim, Sizes sizes, const Group& group) {
    std::optional<int64_t> extent = extent_at(claim, sizes);
    if (!extent) return false;
    // The change in input size for each unit of output extent. The first guess is that they are proportional.
    double slope = static_cast<double>(std::max<int64_t>(sizes[group[0]], 1)) /
                   static_cast<double>(std::max<int64_t>(*extent, 1));
    for (int step = 0; step < kSecantSteps && extent && *extent != claim.extent; ++step) {
      const auto size = static_cast<double>(sizes[group[0]]);
      const double move = slope * static_cast<double>(claim.extent - *extent);
      const double next = std::clamp(size + std::copysign(std::ceil(std::abs(move)), move), 1.0,
                                     static_cast<double>(kMaxElements));
      for (const size_t place : group) sizes[place] = static_cast<int64_t>(next);
      const std::optional<int64_t> found = extent_at(claim, sizes);
      if (found && found != extent) slope = (next - size) / static_cast<double>(*found - *extent);
      extent = found;
    }
    return extent == claim.extent;
  }

  std::optional<int64_t> extent_at(const Claim& claim, const Sizes& sizes) {
    if (!imports_.contains(sizes)) imports_[sizes] = output_shapes_at(sizes);
    const std::vector<Shape>& shapes = imports_.at(sizes);
    if (shapes.empty() || claim.axis >= shapes[claim.output].size()) return {};
    return shapes[claim.output][claim.axis].as_integer();
  }

  // Empty if the model does not import at these sizes.
  std::vector<Shape> output_shapes_at(const Sizes& sizes) {
    for (size_t place = 0; place < places_.size(); ++place) {
      const auto [input, axis] = places_[place];
      if (std::optional<DeclaredShape>& shape = inputs_[input].shape) (*shape)[axis] = {sizes[place]};
    }
    try {
      const Graph graph = import_at_(inputs_);
      std::vector<Shape> shapes;
      shapes.reserve(graph.outputs.size());
      for (const Port& output : graph.outputs) shapes.push_back(graph[output.node].type.shape);
      return shapes;
    } catch (const Error&) {
      return {};
    }
  }

  std::vector<DeclaredInput> inputs_;
  const ImportAt& import_at_;
  std::vector<std::pair<size_t, size_t>> places_;  // Each open extent's input and axis.
  Sizes bound_;
  Sizes unbatched_;
  std::set<Group> groups_;
  std::map<Sizes, std::vector<Shape>> imports_;
};

bool is_in_range(const Expr& extent, int64_t number) {
  return extent.as_integer() ? extent.is(number) : find_failure(!equal(extent, number)).has_value();
}

}  // namespace

void check_declared_shapes(const Graph& graph, const std::vector<Shape>& inputs,
                           const DeclaredPorts& declared, const ImportAt& import_at) {
  OpenExtents open(graph, inputs, declared.inputs, import_at);
  for (size_t output = 0; output < declared.outputs.size(); ++output) {
    const std::optional<DeclaredShape>& shape = declared.outputs[output];
    if (!shape) continue;
    const TensorType& type = graph[graph.outputs[output].node].type;
    bool agrees = shape->size() == type.shape.size();
    for (size_t axis = 0; agrees && axis < shape->size(); ++axis) {
      const int64_t number = (*shape)[axis].value;
      agrees = number < 0 || depends_on_data(graph, type.shape[axis]) ||
               is_in_range(type.shape[axis], number) || open.explain({output, axis, number});
    }
    if (agrees) continue;
    std::vector<std::string> words;
    for (const DeclaredExtent& extent : *shape) {
      words.push_back(extent.value >= 0     ? std::to_string(extent.value)
                      : extent.name.empty() ? "?"
                                            : extent.name);
    }
    throw bad_input(fmt::format("output '{}' is declared with the shape [{}], and its node gives {}",
                                graph.outputs[output].name, fmt::join(words, ", "), to_string(type)));
  }
}

}  // namespace hone
