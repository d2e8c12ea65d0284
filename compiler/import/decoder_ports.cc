#include "compiler/import/decoder_ports.h"

#include <algorithm>

#include "compiler/import/value.h"
#include "support/error.h"
#include "support/text.h"

namespace hone {
namespace {

using Names = std::vector<std::string>;

// The first input in `names` that the model has with a rank of 2 or more, or null.
DeclaredInput* find_input(std::vector<DeclaredInput>& inputs, const Names& names) {
  for (const std::string& name : names) {
    const auto found = std::ranges::find(inputs, name, &DeclaredInput::name);
    if (found != inputs.end() && found->shape && found->shape->size() >= 2) return &*found;
  }
  return nullptr;
}

// "past_key_values.0.key" goes with "present.0.key" or "present_key_values.0.key", and "past_0" with
// "present_0".
std::optional<std::string> output_for(const std::string& input, const Names& outputs) {
  for (const std::string past : {"past_key_values", "past"}) {
    if (!input.starts_with(past)) continue;
    std::string present = "present" + input.substr(past.size());
    if (std::ranges::count(outputs, present) > 0) return present;
  }
  return {};
}

// A cache's sequence axis: the second to last if that is dynamic, and otherwise the last.
DeclaredExtent& positions_of(DeclaredInput& cache) {
  if (cache.shape && cache.shape->size() >= 3) {
    DeclaredShape& shape = *cache.shape;
    for (DeclaredExtent* extent : {&shape.end()[-2], &shape.back()}) {
      if (extent->value < 0) return *extent;
    }
  }
  throw bad_input("--context: input '" + cache.name + "' has no dynamic axis for its positions");
}

// Returns the extent's name, after naming an anonymous dynamic extent `otherwise`. Empty for a fixed extent.
std::string name_of(DeclaredExtent& extent, const std::string& otherwise) {
  if (extent == DeclaredExtent()) extent.name = otherwise;
  return extent.name;
}

}  // namespace

bool DecoderPorts::is_cache(const std::string& input) const {
  return std::ranges::count(caches, input, &Cache::input) > 0;
}

DecoderPorts find_decoder_ports(std::vector<DeclaredInput>& inputs, const Names& outputs) {
  DecoderPorts decoder;
  for (const DeclaredInput& input : inputs) {
    const bool is_cross =
        input.name.find("encoder") != std::string::npos || input.name.find("cross") != std::string::npos;
    if (const std::optional<std::string> output = output_for(input.name, outputs))
      decoder.caches.push_back({input.name, *output, is_cross});
  }
  if (std::ranges::all_of(decoder.caches, &DecoderPorts::Cache::is_cross))
    throw bad_input(
        "--context: the model has no cache, such as an input past_key_values.0.key with an output "
        "present.0.key");
  const Names names_of_tokens{"decoder_input_ids", "input_ids", "inputs_embeds"};
  DeclaredInput* tokens = find_input(inputs, names_of_tokens);
  if (tokens == nullptr)
    throw bad_input("--context: the model needs an input with the new tokens, which is one of " +
                    list_in_words(names_of_tokens));
  DeclaredShape& run = *tokens->shape;
  if (run[1].value >= 0 && run[1].value != 1)
    throw bad_input("--context: input '" + tokens->name + "' must take one position, or any number of them");
  decoder.batch = name_of(run[0], "batch_size");
  decoder.fresh = name_of(run[1], "sequence_length");
  decoder.total = "total_sequence_length";

  DeclaredInput* mask =
      find_input(inputs, {tokens->name == "decoder_input_ids" ? "decoder_attention_mask" : "attention_mask"});
  const DeclaredInput* encoded = find_input(inputs, {"encoder_hidden_states"});
  const bool is_of_encoder = mask != nullptr && encoded != nullptr && !mask->shape->back().name.empty() &&
                             mask->shape->back() == encoded->shape->at(1);
  if (mask != nullptr && !is_of_encoder) {
    DeclaredExtent& covered = mask->shape->back();
    if (covered.value >= 0)
      throw bad_input("--context: input '" + mask->name + "' has no dynamic axis for the positions");
    if (!covered.name.empty() && covered.name != decoder.fresh) decoder.total = covered.name;
    covered.name = decoder.total;
  }
  decoder.is_total_given = std::ranges::any_of(inputs, [&](const DeclaredInput& input) {
    return !decoder.is_cache(input.name) && std::ranges::count(input.shape.value_or(DeclaredShape()),
                                                               decoder.total, &DeclaredExtent::name) > 0;
  });

  for (const DecoderPorts::Cache& cache : decoder.caches) {
    DeclaredInput& input = *std::ranges::find(inputs, cache.input, &DeclaredInput::name);
    if (!cache.is_cross) {
      positions_of(input).name = kPastDimension;
    } else if (encoded != nullptr && input.shape && input.shape->size() == 4 &&
               input.shape->at(2).value < 0) {
      input.shape->at(2) = encoded->shape->at(1);
    }
  }
  return decoder;
}

void connect_caches(GraphWriter& writer, const DecoderPorts& decoder) {
  Graph& graph = writer.graph();
  for (const DecoderPorts::Cache& cache : decoder.caches) {
    for (const auto& [ports, name] :
         {std::pair(&graph.inputs, cache.input), std::pair(&graph.outputs, cache.output)}) {
      const auto port = std::ranges::find(*ports, name, &Port::name);
      port->role = cache.is_cross ? Port::Role::cross_cache : Port::Role::cache;
      std::rotate(port, port + 1, ports->end());
    }
  }
  if (graph.outputs[0].role != Port::Role::plain)
    writer.refusal().add("", "--context leaves the model no outputs");
}

void keep_last_position(GraphWriter& writer) {
  const Expr fresh = writer.graph().context->fresh;
  for (Port& port : writer.graph().outputs) {
    const Value all(writer, port.node);
    const Shape shape = all.shape();
    const auto axis = std::ranges::find(shape, fresh) - shape.begin();
    if (port.role != Port::Role::plain || fresh.is(1) || axis == all.rank()) continue;
    writer.set_name(port.name);
    port.node = slice(all, axis, fresh - 1, 1).id();
  }
}

}  // namespace hone
