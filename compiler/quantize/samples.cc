#include "compiler/quantize/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "compiler/expr/rewrite.h"
#include "compiler/import/found_extents.h"
#include "support/error.h"
#include "support/files.h"
#include "support/npy.h"
#include "support/text.h"

namespace hone::quantize {
namespace {

// The contents of each .npy file in the archive, by its name without the extension.
std::map<std::string, std::string> unzip(const std::string& bytes) {
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                         zip_discard);
  if (!archive) zip_source_free(source);
  if (!archive || bytes.empty())
    throw bad_input("it is not a .npz file, as numpy.savez writes, or it is cut short");
  std::map<std::string, std::string> files;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* stored = zip_get_name(archive.get(), index, 0);
    const std::string name = stored != nullptr ? stored : "";
    if (!name.ends_with(".npy")) continue;
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive.get(), index, 0),
                                                                 zip_fclose);
    std::string& contents = files[name.substr(0, name.size() - 4)];
    std::array<char, 1 << 16> piece{};
    for (zip_int64_t count = 1; count != 0; contents.append(piece.data(), count)) {
      count = file ? zip_fread(file.get(), piece.data(), piece.size()) : -1;
      if (count < 0) throw bad_input("its " + name + " is damaged");
    }
  }
  return files;
}

// `shape` starts with the number of samples if they are `stacked`.
void check_shape(const std::vector<int64_t>& shape, const DeclaredInput& input, bool stacked) {
  const size_t first = stacked ? 1 : 0;
  if (stacked && (shape.empty() || shape[0] == 0)) throw bad_input("it holds no samples");
  const DeclaredShape wanted = input.shape.value_or(DeclaredShape(shape.size() - first));
  const bool has_rank = wanted.size() + first == shape.size();
  bool fits = has_rank;
  std::vector<std::string> extents(first, "SAMPLES");
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    fits = fits && (wanted[axis].value < 0 || wanted[axis].value == shape[axis + first]);
    extents.push_back(wanted[axis].value >= 0 ? std::to_string(wanted[axis].value) : "?");
  }
  if (fits) return;
  throw bad_input(
      fmt::format("its shape is {}, and must be {}: the input's{}{}", fmt::join(shape, "x"),
                  fmt::join(extents, "x"), stacked ? ", with the samples on a new first axis" : "",
                  has_rank ? ". An extent may differ only where the model keeps it dynamic" : ""));
}

// NumPy's default types are wider than most models', so numbers of the same kind are converted.
Tensor sample_of(const Tensor& all, bool stacked, int64_t number, DType dtype) {
  if (is_float(all.dtype()) != is_float(dtype))
    throw bad_input(fmt::format("it is {}, and the input is {}", name_of(all.dtype()), name_of(dtype)));
  Tensor sample(dtype, {all.shape().begin() + (stacked ? 1 : 0), all.shape().end()});
  for (int64_t i = 0; i < sample.size(); ++i) {
    const int64_t at = (stacked ? number * sample.size() : 0) + i;
    const double value = all.real_at(at);
    if (is_float(dtype)) {
      sample.set_real(i, value);
    } else {
      sample.set_integer(i, all.integer_at(at));  // A double cannot hold every int64.
    }
    if (!std::isfinite(sample.real_at(i)) || (!is_float(dtype) && sample.real_at(i) != value))
      throw bad_input(fmt::format("sample {} holds {}, which is no finite {}", number,
                                  std::isnan(value) ? "NaN" : fmt::format("{}", value), name_of(dtype)));
  }
  return sample;
}

using Arrays = std::map<std::string, std::string>;

std::vector<Tensor> values_for(const Arrays& arrays, const DeclaredInput& input) {
  std::vector<Tensor> values;
  const auto read = [&](const std::string& name, bool stacked) {
    try {
      // NumPy pickles an array of arrays that differ in length.
      if (arrays.at(name).substr(0, 64).find("'|O'") != std::string::npos)
        throw bad_input(fmt::format(
            "it holds Python objects; save samples of different lengths as '{0}.0', '{0}.1' and so on",
            input.name));
      const Tensor all = parse_npy(arrays.at(name));
      check_shape(all.shape(), input, stacked);
      for (int64_t left = stacked ? all.shape()[0] : 1; left > 0; --left)
        values.push_back(sample_of(all, stacked, std::ssize(values), input.dtype));
    } catch (const Error& error) {
      throw error.within("array '" + name + "'");
    }
  };
  const auto next = [&] { return fmt::format("{}.{}", input.name, values.size()); };
  if (arrays.contains(input.name)) {
    read(input.name, true);
    return values;
  }
  while (arrays.contains(next())) read(next(), false);
  std::vector<std::string> names;
  size_t numbered = 0;
  for (const auto& [name, contents] : arrays) {
    names.push_back("'" + name + "'");
    if (name.starts_with(input.name + ".") &&
        name.find_first_not_of("0123456789", input.name.size() + 1) == std::string::npos)
      ++numbered;
  }
  if (numbered > values.size())
    throw bad_input("it has no array '" + next() + "'; samples are numbered from 0, without gaps");
  if (values.empty())
    throw bad_input("it has no array for the input '" + input.name + "'; it has " +
                    (names.empty() ? "none" : list_in_words(names)));
  return values;
}

}  // namespace

std::vector<Sample> read_samples(const std::filesystem::path& path,
                                 const std::vector<DeclaredInput>& inputs) {
  if (inputs.empty()) throw bad_input("the model has no inputs to take samples");
  const Arrays arrays = unzip(read_file(path));
  std::vector<Sample> samples;
  for (const DeclaredInput& input : inputs) {
    std::vector<Tensor> values = values_for(arrays, input);
    if (!samples.empty() && samples.size() != values.size())
      throw bad_input(fmt::format("it has {} samples of '{}', and {} of '{}'", values.size(), input.name,
                                  samples.size(), inputs[0].name));
    samples.resize(values.size());
    for (size_t number = 0; number < values.size(); ++number)
      samples[number].push_back(std::move(values[number]));
  }
  return samples;
}

Graph without_caches(Graph graph) {
  if (!graph.context) return graph;
  const auto is_cache = [](const Port& port) { return port.role >= Port::Role::cache; };
  for (const Port& input : graph.inputs) {
    Node& node = graph.nodes[input.node];
    if (is_cache(input))
      node.op = op::Compute{
          "empty",
          {map_stage(node.type.shape, [&](const Indices&) { return integer(0, {node.type.dtype}); })}};
  }
  std::erase_if(graph.inputs, is_cache);
  std::erase_if(graph.outputs, is_cache);
  // With no past, the total length is the prompt's. If the total is a found dimension it stays at 1, which
  // also works, because extents use max(total, prompt length).
  if (std::ranges::count(graph.dims, graph.context->dimension) > 0)
    graph.relations.push_back({graph.context->dimension, graph.context->fresh});
  return graph;
}

void check_can_be_sampled(const Graph& graph) {
  const auto refuse = [](const std::string& what) {
    return bad_input("calibration does not take a model with " + what);
  };
  for (const Port& input : graph.inputs) {
    if (input.role != Port::Role::plain)
      throw refuse(input.role == Port::Role::state       ? "--state"
                   : input.role == Port::Role::generator ? "random numbers"
                                                         : "--context");
  }
  for (const Node& node : graph.nodes) {
    Expr count = element_count(node.type.shape);
    if (graph.context) count = substitute(count, {graph.context->dimension}, {1});
    if (depends_on_data(graph, count))
      throw refuse("extents that depend on data, as in node '" + node.name + "'");
  }
}

std::vector<DeclaredInput> inputs_of(const Graph& graph) {
  std::vector<DeclaredInput> inputs;
  for (const Port& port : graph.inputs) {
    DeclaredShape shape;
    for (const Expr& extent : graph[port.node].type.shape)
      shape.push_back({extent.as_integer().value_or(-1)});
    inputs.push_back({port.name, graph[port.node].type.dtype, shape});
  }
  return inputs;
}

std::vector<int64_t> dims_of(const Graph& graph, const Sample& sample) {
  std::vector<int64_t> dims(graph.dims.size(), -1);
  std::vector<std::tuple<Expr, int64_t, std::string, Range>> extents;
  for (size_t input = 0; input < sample.size(); ++input) {
    const Port& port = graph.inputs[input];
    for (size_t axis = 0; axis < port.dim_names.size(); ++axis) {
      const auto dim =
          std::ranges::find(graph.dims, port.dim_names[axis], [](const Expr& it) { return it->name; });
      if (dim == graph.dims.end()) continue;
      const int64_t extent = sample[input].shape()[axis];
      int64_t& size = dims[dim - graph.dims.begin()];
      const std::string has = fmt::format("'{}' has {}={}", port.name, (*dim)->name, extent);
      if (size >= 0 && size != extent)
        throw bad_input(fmt::format("{}, and an input before it has {}", has, size));
      size = extent;
      extents.emplace_back(graph[port.node].type.shape[axis], extent, has, (*dim)->range);
    }
  }
  for (const auto& [wanted, extent, has, range] : extents) {
    if (extent < range.min || extent > range.max || evaluate_extent(wanted, dims) != extent)
      throw bad_input(fmt::format("{}, which --dim does not allow: its range is {}..{}, in its steps", has,
                                  range.min, range.max));
  }
  for (const auto& [dim, value] : graph.relations) {
    if (dims[dim->integer] != evaluate_extent(value, dims))
      throw bad_input(
          fmt::format("it has {}={}, which must be {}", dim->name, dims[dim->integer], to_string(value)));
  }
  return dims;
}

// Axes whose extents agree in every sample are one dimension.
ModelOptions options_for(const std::vector<DeclaredInput>& inputs, const std::vector<Sample>& samples) {
  ModelOptions options;
  std::map<std::vector<int64_t>, std::string> names;
  for (size_t input = 0; input < inputs.size(); ++input) {
    std::string shape;
    for (size_t axis = 0; axis < samples[0][input].shape().size(); ++axis) {
      std::vector<int64_t> extents;
      int64_t step = 0;
      for (const Sample& sample : samples) {
        if (sample[input].shape().size() != samples[0][input].shape().size())
          throw bad_input("the samples of '" + inputs[input].name + "' differ in rank");
        step = std::gcd(step, extents.emplace_back(sample[input].shape()[axis]));
      }
      const auto [least, most] = std::ranges::minmax(extents);
      const auto [name, is_new] = names.try_emplace(
          extents, least == most ? std::to_string(most) : fmt::format("sample_extent_{}", names.size()));
      if (is_new && least < most)
        options.dims.push_back(fmt::format("{}={}..{}/{}", name->second, least, most, step));
      shape += name->second + ",";
    }
    options.shapes.push_back(inputs[input].name + "=" + shape);
  }
  return options;
}

}  // namespace hone::quantize
