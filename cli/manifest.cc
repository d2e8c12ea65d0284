#include "cli/manifest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "runtime/trial_abi.h"
#include "support/error.h"
#include "support/npy.h"
#include "support/text.h"

namespace hone::cli {
namespace {

using Sizes = std::map<std::string, int64_t>;

constexpr int64_t kMadeUpPrompt = 128;

std::string names_of(const std::vector<Manifest::Port>& ports) {
  std::vector<std::string> names(ports.size());
  std::ranges::transform(ports, names.begin(), &Manifest::Port::name);
  return names.empty() ? "none" : list_in_words(names, 50);
}

bool is_dim(const Manifest& manifest, const std::string& extent) {
  return std::ranges::count(manifest.dims, extent, &Manifest::Dim::name) > 0;
}

void check_input(const Manifest& manifest, const Manifest::Port& input, const Tensor& tensor, Sizes& sizes) {
  bool fits = tensor.dtype() == input.dtype && tensor.shape().size() == input.shape.size();
  std::string given;
  for (size_t axis = 0; fits && axis < input.shape.size(); ++axis) {
    const std::string& extent = input.shape[axis];
    const int64_t size = tensor.shape()[axis];
    fits = is_dim(manifest, extent) ? sizes.try_emplace(extent, size).first->second == size
                                    : extent == std::to_string(size);
    if (!fits && sizes.contains(extent)) given = fmt::format(" with {} = {}", extent, sizes[extent]);
  }
  if (fits) return;
  throw bad_input(fmt::format("input '{}' must be {}[{}]{}, and the file holds {}[{}]", input.name,
                              name_of(input.dtype), fmt::join(input.shape, "x"), given,
                              name_of(tensor.dtype()), fmt::join(tensor.shape(), "x")));
}

Tensor make_up(const Manifest::Port& input, int64_t number, const Sizes& sizes) {
  std::vector<int64_t> shape;
  shape.reserve(input.shape.size());
  for (const std::string& extent : input.shape)
    shape.push_back(sizes.contains(extent) ? sizes.at(extent) : std::stoll(extent));
  Tensor tensor(input.dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i)
    tensor.set_real(i, hone_trial_value(number, i, input.min, input.max, is_float(input.dtype) ? 0 : 1));
  return tensor;
}

}  // namespace

Manifest parse_manifest(const std::string& text) {
  const auto json = nlohmann::json::parse(text);
  const auto ports = [&](const char* list) {
    std::vector<Manifest::Port> all;
    for (const auto& port : json.at(list)) {
      const auto range = port.value("sample_range", std::pair(0.0, 1.0));
      all.push_back({port.at("name"),
                     dtype_named(port.at("dtype").get<std::string>()).value_or(DType::uint8),
                     {},
                     range.first,
                     range.second,
                     port.value("depends_on_data", false)});
      for (const auto& extent : port.at("shape"))
        all.back().shape.push_back(extent.is_string() ? extent.get<std::string>() : extent.dump());
    }
    return all;
  };
  Manifest manifest{json.at("target"), ports("inputs"), ports("outputs"), {}, {}, json.at("steps")};
  for (const auto& dim : json.at("dims"))
    manifest.dims.push_back({dim.at("name"), dim.at("min"), dim.at("max"), dim.value("step", 1)});
  for (const auto& region : json.value("regions", nlohmann::json::array())) {
    manifest.regions.push_back({region.at("shape"), region.at("count"), region.at("cover"),
                                region.at("default"), region.at("tasks")});
  }
  for (const auto& kernel : json.at("kernels"))
    manifest.kernels.push_back({kernel.at("task"), kernel.at("kind"), kernel.at("shape"), kernel.at("flop")});
  manifest.model_hash = json.at("model_hash");
  if (json.contains("context")) {
    const auto& context = json.at("context");
    const auto name = [&](const char* key) {
      return context.at(key).is_null() ? "" : context.at(key).get<std::string>();
    };
    manifest.context = {context.at("positions"), name("new"), name("total")};
  }
  if (!json.value("options", nlohmann::json()).empty())
    manifest.options = parse_model_options(json.at("options").dump());
  return manifest;
}

// Both the name and the path may contain '=', so the longest matching port name wins.
std::map<std::string, Tensor> read_tensors(const std::string& flag, const std::string& noun,
                                           const std::vector<std::string>& values,
                                           const std::vector<Manifest::Port>& ports) {
  std::map<std::string, Tensor> tensors;
  for (const std::string& value : values) {
    const Manifest::Port* named = nullptr;
    for (const Manifest::Port& port : ports) {
      if (value.starts_with(port.name + "=") && (named == nullptr || port.name.size() > named->name.size()))
        named = &port;
    }
    if (named == nullptr)
      throw bad_input(
          fmt::format("{} {}: write NAME=FILE.npy; the {}s are {}", flag, value, noun, names_of(ports)));
    const std::string place = fmt::format("{} '{}'", noun, named->name);
    if (tensors.contains(named->name)) throw bad_input(place + " is given twice");
    try {
      tensors[named->name] = read_npy(value.substr(named->name.size() + 1));
    } catch (const Error& error) {
      throw error.within(place);
    }
  }
  return tensors;
}

Sizes fixed_sizes(const std::vector<std::string>& flags) {
  Sizes sizes;
  for (const auto& [name, binding] : parse_dims(flags)) {
    if (binding.min != binding.max) throw bad_input("--dim " + name + ": a run takes one size");
    sizes[name] = binding.min;
  }
  return sizes;
}

Inputs gather_inputs(const Manifest& manifest, const std::vector<std::string>& flags, bool make_up_others,
                     Sizes dims) {
  for (const auto& dim : dims) {
    if (!is_dim(manifest, dim.first))
      throw bad_input("--dim " + dim.first + ": the library has no such dynamic dimension");
  }
  const std::map<std::string, Tensor> given = read_tensors("--input", "input", flags, manifest.inputs);
  for (const Manifest::Port& input : manifest.inputs) {
    if (given.contains(input.name)) {
      check_input(manifest, input, given.at(input.name), dims);
    } else if (!make_up_others) {
      throw bad_input("add --input " + shell_word(input.name + "=FILE.npy") + "; the inputs are " +
                      names_of(manifest.inputs));
    }
  }
  if (const std::optional<Manifest::Context>& context = manifest.context) {
    const auto fresh = std::ranges::find(manifest.dims, context->fresh, &Manifest::Dim::name);
    const int64_t most = dims.contains(context->total) ? dims.at(context->total) : kMadeUpPrompt;
    const int64_t prompt = fresh == manifest.dims.end()
                               ? 1
                               : dims.try_emplace(fresh->name, std::min(most, fresh->max)).first->second;
    if (!context->total.empty()) dims.try_emplace(context->total, prompt);
  }
  Inputs inputs{.are_made_up = given.size() < manifest.inputs.size()};
  for (const Manifest::Dim& dim : manifest.dims) {
    const int64_t size = inputs.dims.emplace_back(dims.try_emplace(dim.name, dim.max).first->second);
    if (size < dim.min || size > dim.max || size % dim.step != 0) {
      throw bad_input(fmt::format("{} is {}, and the library takes {}..{}{}", dim.name, size, dim.min,
                                  dim.max, dim.step == 1 ? "" : fmt::format(" in steps of {}", dim.step)));
    }
  }
  for (const Manifest::Port& input : manifest.inputs) {
    inputs.tensors.push_back(given.contains(input.name) ? given.at(input.name)
                                                        : make_up(input, std::ssize(inputs.tensors), dims));
  }
  return inputs;
}

}  // namespace hone::cli
