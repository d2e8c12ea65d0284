// Quantising takes four steps. Those that need a tensor's values build a model for the host with that tensor
// as an output, and run it on the samples.
//
// 1. Calibrate: each tensor that might be quantised gets a scale from its values.
// 2. Measure: a quantised twin beside each float layer gives that layer's own error, and its drift (the mean
//    error in each channel).
// 3. Write: the layers are quantised, except those that --float-layers or an error budget leaves in float.
// 4. Compare each of the result's outputs with the original's, on samples that the other steps never saw.
#include "compiler/quantize/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "compiler/import/onnx/import_graph.h"
#include "compiler/passes/pipeline.h"
#include "compiler/quantize/calibration.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/embeddings.h"
#include "compiler/quantize/host_model.h"
#include "compiler/quantize/judge.h"
#include "compiler/quantize/layers_within_budget.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::quantize {
namespace {

using Names = std::vector<std::string>;

// The opsets that introduced QuantizeLinear, and its per-channel `axis`.
constexpr int64_t kLeastOpset = 10;
constexpr int64_t kOpsetOfChannels = 13;

// A layer's error converges on far fewer samples than a tensor's range does.
constexpr size_t kSamplesForErrors = 16;
// The fewest values in each channel from which to estimate drift (the mean error). Fewer would give mostly
// noise.
constexpr int64_t kLeastValuesForDrift = 64;

// How many layers have a larger error than this one. Of two that tie, the later is the worse.
int64_t count_worse(const std::vector<Comparison>& twins, size_t layer) {
  int64_t count = 0;
  for (size_t other = 0; other < twins.size(); ++other) {
    if (std::pair(twins[other].error(), other) > std::pair(twins[layer].error(), layer)) ++count;
  }
  return count;
}

// The mean of the differences in each channel.
class Drift {
 public:
  void add(const Operation& layer, const Tensor& original, const Tensor& quantized) {
    const std::vector<int64_t>& shape = original.shape();
    const int64_t channels = layer.type == "Conv" ? shape[1] : shape.back();
    const int64_t run = layer.type == "Conv" ? original.size() / shape[0] / channels : 1;
    const std::span<float> exact = original.elements<float>();
    const std::span<float> rough = quantized.elements<float>();
    sums_.resize(channels);
    for (int64_t first = 0; first < original.size(); first += run) {
      for (int64_t i = first; i < first + run; ++i) sums_[first / run % channels] += rough[i] - exact[i];
    }
    count_ += original.size() / channels;
  }

  bool is_known() const {
    return count_ >= kLeastValuesForDrift &&
           std::ranges::all_of(sums_, [](double sum) { return std::isfinite(sum); });
  }
  std::vector<double> means() const {
    std::vector<double> all = sums_;
    for (double& sum : all) sum /= static_cast<double>(count_);
    return all;
  }

 private:
  std::vector<double> sums_;
  int64_t count_ = 0;
};

void check_not_ruined(const Result& result, const Options& options) {
  std::string faults;
  for (const OutputReport& output : result.outputs) {
    if (const std::string fault = fault_of(output, options); !fault.empty()) faults += "\n  " + fault;
  }
  if (faults.empty()) return;
  std::vector<LayerReport> layers = result.layers;
  std::erase_if(layers, [](const LayerReport& layer) { return layer.scheme == Scheme::fp32; });
  std::ranges::sort(layers, std::greater(), &LayerReport::error);
  Names worst;
  for (const LayerReport& layer : layers)
    worst.push_back(fmt::format("'{}' ({:.1f}%)", layer.name, 100 * layer.error));
  throw failure(
      fmt::format("int8 ruins it, so nothing is written. On {} held-out samples:{}\n  The layers with the "
                  "largest errors are "
                  "{}. Let --max-error choose the layers, leave some in float with --float-layers, or try "
                  "another --method or more samples.",
                  result.held_out, faults, list_in_words(worst, 4)));
}

class Quantizer {
 public:
  Quantizer(SourceModel& source, const Samples& samples, const Options& options)
      : source_(source), model_(source.model), facts_(source.facts), samples_(samples), options_(options) {}

  Result run() {
    if (model_.opset < kLeastOpset)
      throw bad_input("its opset " + std::to_string(model_.opset) +
                      " has no quantised operators; export it with 13 or later");
    for (const Operation& operation : model_.graph.operations) {
      // QuantizeLinear, DequantizeLinear or DynamicQuantizeLinear.
      if (operation.type.ends_with("uantizeLinear"))
        throw bad_input("it is quantised already, at node '" + operation.name + "'");
    }
    learn_facts();
    const std::vector<const Operation*> layers = find_layers(model_.graph, facts_);
    if (layers.empty()) throw bad_input("it has no float32 convolution or matmul with constant weights");
    Scales scales = calibrate(place(model_.graph, facts_, layers));

    Result result{.layers = measure(layers, scales)};
    std::vector<QuantizedLayer> chosen;
    for (size_t k = 0; k < layers.size(); ++k) {
      if (result.layers[k].scheme == Scheme::int8) chosen.push_back({layers[k]});
      result.layers[k].scheme = Scheme::fp32;
    }
    if (options_.max_error > 0) chosen = layers_within_budget(source_, layers, scales, samples_, options_);
    for (const QuantizedLayer& layer : chosen)
      result.layers[std::ranges::find(layers, layer.operation) - layers.begin()].scheme =
          layer.precision.scheme;
    result.model = source_.write(scales, chosen);
    result.outputs = compare(result.model);
    result.held_out = std::ssize(samples_.held_out);
    check_not_ruined(result, options_);
    return result;
  }

 private:
  HostModel load(Graph graph, const std::string& purpose) const {
    options_.on_progress(purpose);
    return HostModel(optimize(std::move(graph)));
  }

  void learn_facts() {
    // A tensor that is computed from an input's shape folds to a constant, but only for the samples' size.
    const std::set<std::string> dependent = tensors_after_inputs(model_.graph);
    const Graph graph = optimize(source_.import(tensors_of_interest(model_.graph)));
    for (const Port& port : graph.outputs) {
      if (graph[port.node].type.dtype != DType::float32) continue;
      if (const auto* constant = graph[port.node].as<op::Constant>()) {
        if (!dependent.contains(port.name)) facts_.constants[port.name] = constant->value;
      } else {
        facts_.activations.insert(port.name);
      }
    }
  }

  Scales calibrate(const Placement& placement) const {
    const Names names(placement.tensors.begin(), placement.tensors.end());
    HostModel library =
        load(source_.import(names), "calibrating " + std::to_string(names.size()) + " tensors on " +
                                        std::to_string(samples_.runs.size()) + " samples");
    std::vector<Histogram> histograms(names.size());
    for (const auto hear : {&Histogram::widen, &Histogram::count}) {
      for (const std::vector<Tensor>& inputs : samples_.runs) {
        for (size_t k = 0; const Tensor& values : library.run(inputs)) {
          try {
            (histograms[k].*hear)(values.elements<float>());
          } catch (const Error& error) {
            throw error.within("tensor '" + names[k] + "'");
          }
          ++k;
        }
      }
      if (options_.method == Method::minmax) break;
    }
    Scales scales{.power_of_two = options_.power_of_two, .per_channel = model_.opset >= kOpsetOfChannels};
    for (size_t k = 0; k < names.size(); ++k)
      scales.of_activations[names[k]] = histograms[k].choose(options_);
    return scales;
  }

  // Measures each layer's own error, and fills in `scales.drifts`.
  std::vector<LayerReport> measure(const std::vector<const Operation*>& layers, Scales& scales) const {
    Names names;
    std::vector<QuantizedLayer> all;
    for (const Operation* layer : layers) all.push_back({layer});
    const std::string twinned = write_twins(source_.bytes, facts_, scales, all, names);
    for (const Operation* layer : layers) names.push_back(layer->outputs[0]);
    HostModel library = load(source_.import_written(twinned, names), "measuring each layer's error");
    std::vector<Comparison> twins(layers.size());
    std::vector<Drift> drifts(layers.size());
    for (const std::vector<Tensor>& inputs : spread(samples_.runs, kSamplesForErrors)) {
      const std::vector<Tensor>& results = library.run(inputs);
      for (size_t k = 0; k < layers.size(); ++k) {
        twins[k].add(results[layers.size() + k], results[k]);
        if (results[k].size() > 0) drifts[k].add(*layers[k], results[layers.size() + k], results[k]);
      }
    }
    std::vector<LayerReport> reports;
    for (size_t k = 0; k < layers.size(); ++k) {
      if (drifts[k].is_known()) scales.drifts[layers[k]] = drifts[k].means();
      reports.push_back({layers[k]->name, layers[k]->type, twins[k].error(),
                         count_worse(twins, k) >= options_.float_layers ? Scheme::int8 : Scheme::fp32});
    }
    return reports;
  }

  std::vector<OutputReport> compare(const std::string& quantized) const {
    HostModel before = load(source_.import(), "building the float model");
    HostModel after = load(
        source_.import_written(quantized),
        fmt::format("comparing the quantised one with it on {} other samples", samples_.held_out.size()));
    const std::set<std::string> embeddings = embeddings_of(model_.graph);
    std::vector<Comparison> comparisons;
    for (const onnx_import::Declaration& output : model_.graph.outputs)
      comparisons.emplace_back(!embeddings.contains(output.name));
    for (const std::vector<Tensor>& inputs : samples_.held_out) {
      const std::vector<Tensor>& originals = before.run(inputs);
      const std::vector<Tensor>& results = after.run(inputs);
      for (size_t k = 0; k < comparisons.size(); ++k) comparisons[k].add(originals[k], results[k]);
    }
    std::vector<OutputReport> reports;
    for (size_t k = 0; k < comparisons.size(); ++k)
      reports.push_back(comparisons[k].report(model_.graph.outputs[k].name));
    return reports;
  }

  const SourceModel& source_;
  const onnx_import::Model& model_;
  Facts& facts_;
  const Samples& samples_;
  const Options& options_;
};

void about(const std::filesystem::path& file, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

}  // namespace

Result quantize_model(const std::filesystem::path& model, const std::filesystem::path& samples,
                      const Options& options) {
  SourceModel source{model, onnx_import::read_model_bytes(model)};
  std::vector<DeclaredInput> inputs;
  about(model, [&] {
    source.model = onnx_import::parse_model(source.bytes, model);
    inputs = onnx_import::inputs_of(source.model.graph);
  });
  std::vector<Sample> all;
  about(samples, [&] {
    all = read_samples(samples, inputs);
    source.options = options_for(inputs, all);
  });
  Graph stored;
  if (options.max_error > 0) about(model, [&] { stored = source.import(); });
  Samples parts;
  about(samples, [&] {
    parts = options.max_error > 0
                ? split_for_budget(std::move(all), std::exchange(stored, {}), options.max_error)
                : hold_out(std::move(all));
  });
  Result result;
  about(model, [&] { result = Quantizer(source, parts, options).run(); });
  return result;
}

// Protobuf writes fields in order: the IR version's tag and byte, and then the producer's tag, length and
// name.
bool is_quantized_by_hone(const std::filesystem::path& file) {
  std::string start(4 + kProducer.size(), '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  return start.starts_with('\x08') && start.ends_with(kProducer);
}

}  // namespace hone::quantize
