#include "compiler/import/bind_inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "compiler/graph/shapes.h"
#include "compiler/import/constant_inputs.h"
#include "compiler/import/narrow_types.h"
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

constexpr Range kGuessedRange{1, 1024};

}  // namespace

InputBinder::InputBinder(std::vector<DeclaredInput> inputs, const std::vector<std::string>& outputs,
                         const ModelOptions& options)
    : inputs_(std::move(inputs)),
      options_(options),
      dims_(parse_dims(options.dims)),
      constants_(parse_constants(options.constants)) {
  if (options.context) decoder_ = find_decoder_ports(inputs_, outputs);
  for (const DeclaredInput& input : inputs_) note_names(input.shape);
  for (const auto& [name, shape] : parse_shapes(options.shapes)) apply_shape("--shape", name, shape);
  for (const auto& [name, constant] : constants_) {
    DeclaredInput& input = input_named("--constant", name);
    if (constant.shape) apply_shape("--constant", name, *constant.shape);
    if (!input.shape)
      input.shape =
          constant.numbers.size() == 1 ? DeclaredShape() : DeclaredShape{{std::ssize(constant.numbers)}};
  }
  for (const std::string& flag : options.states) read_state(flag);
  if (decoder_) bind_context();
  for (const auto& dim : dims_) {
    if (names_.contains(dim.first)) continue;
    throw bad_input(fmt::format(
        "--dim {}: no input has such a dimension; {}", dim.first,
        names_.empty() ? "none has a name" : "they have " + list_in_words({names_.begin(), names_.end()})));
  }
}

void InputBinder::note_names(const std::optional<DeclaredShape>& shape) {
  for (const DeclaredExtent& extent : shape.value_or(DeclaredShape())) {
    if (!extent.name.empty()) names_.insert(extent.name);
  }
}

DeclaredInput& InputBinder::input_named(const std::string& flag, const std::string& name) {
  const auto input = std::ranges::find(inputs_, name, &DeclaredInput::name);
  if (input != inputs_.end()) return *input;
  std::vector<std::string> known;
  for (const DeclaredInput& other : inputs_) known.push_back(other.name);
  throw bad_input(
      fmt::format("{} {}: there is no such input; the model has {}", flag, name, list_in_words(known)));
}

// When the flag gives a number or a name for a named dimension, it also applies to that dimension in the
// other inputs.
void InputBinder::apply_shape(const std::string& flag, const std::string& name, const DeclaredShape& shape) {
  DeclaredInput& input = input_named(flag, name);
  const DeclaredShape declared = input.shape.value_or(DeclaredShape(shape.size()));
  const auto conflict = [&](const std::string& other) {
    return bad_input(fmt::format("{} {}{}{} conflicts with {}", flag, name,
                                 flag == "--shape" ? "=" : ": the shape ", to_string(shape, "?"), other));
  };
  if (declared.size() != shape.size()) throw conflict("the model's " + to_string(declared, "?"));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (declared[axis].value >= 0 && declared[axis] != shape[axis])
      throw conflict("the model's " + to_string(declared, "?"));
    const std::string& dim = declared[axis].name;
    if (dim.empty() || dim == shape[axis].name) continue;
    const int64_t value = shape[axis].value;
    if (value >= 0 && dims_.contains(dim) && dims_[dim] != DimBinding{value, value})
      throw conflict("--dim " + dim);
    implied_.try_emplace(dim, shape[axis]);
  }
  input.shape = shape;
  note_names(shape);
}

// Parses INPUT=OUTPUT. Either name may itself contain an equals sign.
void InputBinder::read_state(const std::string& flag) {
  size_t equals = flag.find('=');
  for (const DeclaredInput& input : inputs_) {
    if (flag.starts_with(input.name + "=")) equals = std::max(equals, input.name.size());
  }
  if (equals == std::string::npos) throw bad_input("cannot read --state " + flag + ": write INPUT=OUTPUT");
  const std::string& name = input_named("--state", flag.substr(0, equals)).name;
  if (constants_.contains(name)) throw bad_input("input '" + name + "' has both --constant and --state");
  if (states_.try_emplace(name, flag.substr(equals + 1)).first->second != flag.substr(equals + 1))
    throw bad_input("--state gives two outputs for " + name);
}

// Binds a decoder's dimensions from --context. --dim may still bind the batch and the number of new
// positions.
void InputBinder::bind_context() {
  const int64_t capacity = *options_.context;
  for (const DeclaredInput& input : inputs_) {
    if (decoder_->is_cache(input.name) && (constants_.contains(input.name) || states_.contains(input.name)))
      throw bad_input("input '" + input.name + "' is a cache of --context, so it takes no other flag");
  }
  for (const std::string& name : {decoder_->fresh, decoder_->total, kPastDimension}) {
    if (implied_.contains(name) || (name != decoder_->fresh && dims_.contains(name)))
      throw bad_input("--context binds the dimension '" + name + "', which then takes no other flag");
  }
  if (!decoder_->batch.empty() && !implied_.contains(decoder_->batch))
    dims_.try_emplace(decoder_->batch, DimBinding{1, 1});
  if (decoder_->is_total_given) dims_[decoder_->total] = {1, capacity};
  if (decoder_->fresh.empty()) return;
  const DimBinding& fresh = dims_.try_emplace(decoder_->fresh, DimBinding{1, capacity}).first->second;
  if (fresh.min != 1 || fresh.max > capacity)
    throw bad_input(fmt::format("--dim {}: with --context {}, its sizes go from 1 to at most that",
                                decoder_->fresh, capacity));
}

bool InputBinder::is_passed(const DeclaredInput& input) const {
  if (decoder_ && (decoder_->is_cache(input.name) || input.name == kUsesCache)) return false;
  return !constants_.contains(input.name) && !states_.contains(input.name);
}

DeclaredShape InputBinder::shape_of(const DeclaredInput& input) const {
  DeclaredShape shape = input.shape.value_or(DeclaredShape(1));
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    DeclaredExtent& extent = shape[axis];
    if (!dims_.contains(extent.name) && implied_.contains(extent.name)) extent = implied_.at(extent.name);
    if (extent == DeclaredExtent()) extent.name = fmt::format("{}[{}]", input.name, axis);
    const auto bound = dims_.find(extent.name);
    if (bound != dims_.end() && bound->second.min == bound->second.max) extent = {bound->second.min};
  }
  return shape;
}

// Visits the inputs that the caller passes first, since only their dimensions can be the library's dynamic
// dimensions.
void InputBinder::add_dimensions(GraphWriter& writer) const {
  Graph& graph = writer.graph();
  SizeRules& rules = writer.rules();
  std::set<std::string> seen;
  for (const bool passed : {true, false}) {
    for (const DeclaredInput& input : inputs_) {
      for (const auto& [value, name] : is_passed(input) == passed ? shape_of(input) : DeclaredShape()) {
        if (name.empty() || name == kPastDimension || !seen.insert(name).second) continue;
        const auto bound = dims_.find(name);
        if (bound != dims_.end() && !passed)
          throw bad_input(
              fmt::format("--dim {}: no input that the caller passes has it, so it takes one size", name));
        // The session decides a decoder's total positions, so no constraint may be inferred for them.
        const bool is_total = decoder_ && name == decoder_->total;
        const SizeRule& rule =
            rules.declare(name, bound == dims_.end()
                                    ? SizeRule{SizeRule::Origin::unbound, kGuessedRange}
                                    : SizeRule{is_total ? SizeRule::Origin::counter : SizeRule::Origin::given,
                                               {bound->second.min, bound->second.max},
                                               bound->second.step});
        if (!rule.value.defined() || (passed && !rule.value.as_integer()))
          graph.dims.push_back(rules.add_dimension(name, std::ssize(graph.dims)));
      }
    }
  }
  for (Expr& dim : graph.dims) {
    if (!rules.at(dim->name).value.defined()) continue;
    const Expr value = rules.extent_of(dim->name);
    dim = dimension(dim->name, dim->integer, range_over_sizes(value));
    graph.relations.push_back({dim, value});
  }
}

void InputBinder::add_context(GraphWriter& writer) const {
  Graph& graph = writer.graph();
  SizeRules& rules = writer.rules();
  if (!decoder_->is_total_given) {
    rules.declare(decoder_->total, {SizeRule::Origin::counter, {1, *options_.context}});
    graph.found_dims.push_back(rules.add_dimension(decoder_->total, std::ssize(graph.dims)));
  }
  const bool is_single = decoder_->fresh.empty() || dims_.at(decoder_->fresh).max == 1;
  graph.context = {is_single ? 1 : rules.extent_of(decoder_->fresh), rules.extent_of(decoder_->total)};
  if (!graph.context->fresh->args.empty() || graph.context->fresh->range.min != 1)
    throw bad_input("--context: the model does not take every number of new positions from 1 up");
}

Expr InputBinder::extent_named(GraphWriter& writer, const std::string& name) const {
  if (decoder_ && name == kPastDimension) return writer.graph().context->past();
  return decoder_ && name == decoder_->total ? writer.graph().context->total()
                                             : writer.rules().extent_of(name);
}

std::vector<Value> InputBinder::add_to(GraphWriter& writer) const {
  add_dimensions(writer);
  if (decoder_) add_context(writer);
  Graph& graph = writer.graph();
  std::vector<Value> values;
  for (const DeclaredInput& input : inputs_) {
    TensorType type{input.dtype, {}};
    std::vector<std::string> names;
    for (const auto& [value, name] : shape_of(input)) {
      type.shape.push_back(name.empty() ? value : extent_named(writer, name));
      names.push_back(name);
    }
    writer.set_name(input.name);
    Value& value = values.emplace_back();
    writer.attempt(
        (constants_.contains(input.name) ? "--constant " + input.name : "input '" + input.name + "'"), [&] {
          if (constants_.contains(input.name)) {
            const NarrowType* narrow = input.narrow_type;
            value = add_constant_input(writer, constants_.at(input.name).numbers,
                                       {narrow != nullptr ? DType::float32 : type.dtype, type.shape});
            if (narrow != nullptr) value = narrowed(value, *narrow);
            return;
          }
          if (decoder_ && input.name == kUsesCache) {
            value = cast(tensor_of_extents(writer, {select(graph.context->past() > 0, 1, 0)}, type.shape),
                         type.dtype);
            return;
          }
          value = {writer, graph.add_input(input.name, type)};
          graph.inputs.back().dim_names = names;
          if (input.narrow_type == nullptr) return;
          graph.inputs.back().format = input.narrow_type->name;
          value = from_bit_patterns(value, *input.narrow_type);
        });
  }
  return values;
}

void InputBinder::connect_state(GraphWriter& writer) const {
  Graph& graph = writer.graph();
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  for (const auto& entry : states_) {
    const std::string& name = entry.second;
    writer.attempt("--state " + entry.first + "=" + name, [&] {
      const auto output = std::ranges::find(graph.outputs, name, &Port::name);
      if (output == graph.outputs.end()) {
        std::vector<std::string> known;
        for (const Port& port : graph.outputs) known.push_back(port.name);
        throw bad_input("there is no such output; the model has " + list_in_words(known));
      }
      const Port& input = *std::ranges::find(graph.inputs, entry.first, &Port::name);
      const TensorType& kept = graph[input.node].type;
      const TensorType& next = graph[output->node].type;
      if (next != kept || input.format != output->format)
        throw Unsuited("the input is " + to_string(kept) + ", and the output " + to_string(next),
                       equal_shapes(kept.shape, next.shape));
      if (!static_extents(kept.shape))
        throw bad_input("state needs a fixed shape, and this is " + to_string(kept));
      inputs.emplace_back(input).role = Port::Role::state;
      outputs.emplace_back(*output).role = Port::Role::state;
    });
  }
  for (const auto& [ports, kept] : {std::pair(&graph.inputs, &inputs), std::pair(&graph.outputs, &outputs)}) {
    const std::vector<Port>& own = *kept;
    std::erase_if(*ports,
                  [&](const Port& port) { return std::ranges::count(own, port.name, &Port::name) > 0; });
    ports->insert(ports->end(), own.begin(), own.end());
  }
  if (!outputs.empty() && graph.outputs.size() == outputs.size())
    writer.refusal().add("", "--state leaves the model no outputs");
  if (decoder_) connect_caches(writer, *decoder_);
  if (options_.last_position) keep_last_position(writer);
}

InputBinder::Shortfall InputBinder::shortfall(const SizeRules& rules) const {
  Shortfall found{.mended = options_};
  std::set<std::string> seen;
  for (const DeclaredInput& input : inputs_) {
    DeclaredShape shape = input.shape.value_or(DeclaredShape(1));
    const DeclaredShape named = shape_of(input);
    bool lacks_shape = !input.shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& name = named[axis].name;
      if (name.empty() || name == kPastDimension) continue;
      const SizeRule& rule = rules.at(name);
      const Expr extent = rules.extent_of(name);
      const int64_t least = range_over_sizes(extent).min;
      // Without --dim, --shape or --context, a dimension that was inferred to be a constant still counts as
      // unbound: the model may mean it to broadcast.
      const bool follows = rule.value.defined() && !(options_.dims.empty() && options_.shapes.empty() &&
                                                     !decoder_ && extent.as_integer());
      if (shape[axis] == DeclaredExtent()) {
        shape[axis].value = least;
        lacks_shape = lacks_shape || !follows;
      } else if (!seen.insert(name).second) {
        continue;
      } else if (rule.origin == SizeRule::Origin::unbound && !follows) {
        found.unbound.push_back(name);
        found.mended.dims.push_back(fmt::format("{}={}", name, least));
      } else if (rule.origin == SizeRule::Origin::given && !rule.narrowed_by.empty()) {
        found.narrowed.push_back(rule.narrowed_by);
        std::erase_if(found.mended.dims,
                      [&](const std::string& flag) { return flag.substr(0, flag.rfind('=')) == name; });
        found.mended.dims.push_back(name + "=" +
                                    to_string(DimBinding{least, range_over_sizes(extent).max, rule.step}));
      }
    }
    if (!lacks_shape) continue;
    found.unbound.push_back("the shape of input '" + input.name + "'");
    found.mended.shapes.push_back(input.name + "=" + to_string(shape, "1") +
                                  (shape.size() == 1 && !shape[0].name.empty() ? "," : ""));
  }
  return found;
}

}  // namespace hone
