#include "compiler/quantize/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/output_file.h"
#include "compiler/import/import_model.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::cli {
namespace {

namespace fs = std::filesystem;
using quantize::Method;

struct Flags {
  std::string model;
  std::string samples;
  std::string output;
  std::string method;
  std::string percentile;
  std::string max_error;
  std::string max_output_error;
  std::string min_agreement;
  std::optional<int64_t> float_layers;
  bool power_of_two = false;
  bool json = false;
};

double parse_percent(std::string_view text, const char* flag, const char* range,
                     bool (*is_in_range)(double)) {
  if (text.ends_with('%')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !is_in_range(value))
    throw bad_input(fmt::format("{} takes a percentage {}, not '{}'", flag, range, text));
  return value;
}

double parse_error_limit(std::string_view text, const char* flag) {
  return parse_percent(text, flag, "above 0", [](double it) { return it > 0; }) / 100;
}

quantize::Options options_of(const Flags& flags) {
  const std::map<std::string, Method> methods{
      {"minmax", Method::minmax}, {"percentile", Method::percentile}, {"entropy", Method::entropy}};
  const std::string method = !flags.method.empty()      ? flags.method
                             : flags.percentile.empty() ? "minmax"
                                                        : "percentile";
  if (!methods.contains(method))
    throw bad_input("--method takes minmax, percentile or entropy, not '" + method + "'");
  if (!flags.percentile.empty() && method != "percentile")
    throw bad_input("--percentile goes with --method percentile");
  quantize::Options options{.method = methods.at(method),
                            .power_of_two = flags.power_of_two,
                            .float_layers = flags.float_layers.value_or(0),
                            .on_progress = print_note};
  if (!flags.percentile.empty()) {
    options.percentile = parse_percent(flags.percentile, "--percentile", "above 50 and up to 100",
                                       [](double it) { return it > 50 && it <= 100; });
  }
  options.max_error = parse_error_budget(flags.max_error);
  if (options.max_error > 0 && flags.float_layers)
    throw bad_input("give --max-error or --float-layers, not both: the budget chooses the layers");
  options.max_output_error = std::max(options.max_output_error, options.max_error);
  if (!flags.max_output_error.empty())
    options.max_output_error = parse_error_limit(flags.max_output_error, "--max-output-error");
  if (!flags.min_agreement.empty()) {
    options.min_agreement = parse_percent(flags.min_agreement, "--min-agreement", "from 0 to 100",
                                          [](double it) { return it >= 0 && it <= 100; }) /
                            100;
  }
  return options;
}

void check_no_input_is_replaced(const Flags& flags) {
  std::vector<fs::path> inputs{flags.model, flags.samples};
  for (const fs::path& file : external_files(flags.model))
    inputs.push_back(fs::path(flags.model).parent_path() / file);
  std::error_code missing;
  if (std::ranges::any_of(
          inputs, [&](const fs::path& input) { return fs::equivalent(input, flags.output, missing); }))
    throw bad_input("-o " + flags.output + " would replace an input");
}

// A number for programs, or a percentage for people.
Cell share(std::optional<double> value, bool json) {
  if (!value) return {};
  return json ? Cell(*value) : Cell(fmt::format("{:5.2f}%", 100 * *value));
}

void print_report(const quantize::Result& result, const Flags& flags) {
  Table layers{{"layer", "type", "error", "precision"}, {}};
  for (const quantize::LayerReport& layer : result.layers)
    layers.rows.push_back({layer.name, layer.type, share(layer.error, flags.json), name_of(layer.scheme)});

  Table outputs{{"output", "error", "error_bound", "labels", "label_agreement"}, {}};
  double error = 0;
  std::optional<double> agreement;
  std::optional<double> cosine;
  const auto lower = [](std::optional<double>& least, std::optional<double> value) {
    if (value) least = std::min(least.value_or(1), *value);
  };
  for (const quantize::OutputReport& output : result.outputs) {
    outputs.rows.push_back({output.name, share(output.error, flags.json),
                            share(output.error_bound, flags.json), output.labels,
                            share(output.agreement(), flags.json)});
    error = std::max(error, output.error);
    lower(agreement, output.agreement());
    lower(cosine, output.cosine);
  }
  if (flags.json) {
    return print_json(Record{{"file", flags.output},
                             {"output_error", error},
                             {"label_agreement", share(agreement, true)},
                             {"cosine", share(cosine, true)},
                             {"held_out", result.held_out},
                             {"outputs", to_json(outputs)},
                             {"layers", to_json(layers)}});
  }
  print_table(layers, false);
  print_line("");
  print_table(outputs, false);
  print_line(fmt::format("{}: error {:.2f}%{}, on {} held-out samples", flags.output, 100 * error,
                         agreement ? fmt::format(", {:.1f}% of labels kept", 100 * *agreement) : "",
                         result.held_out));
}

void run(const Flags& flags) {
  const quantize::Options options = options_of(flags);
  check_no_input_is_replaced(flags);
  const OutputFile output(flags.output);
  const auto check_replaceable = [&] {
    if (output.has_contents() && !quantize::is_quantized_by_hone(flags.output))
      throw bad_input(flags.output +
                      " would be replaced, and hone quantize did not write it; choose another -o");
  };
  check_replaceable();
  quantize::Result result;
  output.install([&](const fs::path& file) {
    result = quantize::quantize_model(flags.model, flags.samples, options);
    write_file(file, result.model);
    check_replaceable();  // Calibrating may have taken minutes.
  });
  if (std::ranges::all_of(result.layers, [](const auto& layer) { return layer.scheme == Scheme::fp32; }))
    print_note("no layer is quantised, so " + flags.output + " is all float32");
  print_report(result, flags);
}

}  // namespace

void add_quantize(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("quantize", "Make an int8 ONNX model of a float one, from sample inputs",
                          "hone quantize resnet50.onnx --calibration samples.npz -o resnet50-int8.onnx");
  command.add({"MODEL", "FILE", "A float ONNX model", true}, flags->model);
  command.add({"--calibration", "SAMPLES.npz", kCalibrationHelp, true}, flags->samples);
  command.add({"-o,--output", "FILE", "The QDQ model to write", true}, flags->output);
  command.add({"--method", "M", "How ranges are chosen: minmax (the default), percentile or entropy"},
              flags->method);
  command.add({"--percentile", "99.99", "The share of the values that a range holds"}, flags->percentile);
  command.add_flag("--power-of-two", "Round every scale up to a power of two", flags->power_of_two);
  command.add({"--float-layers", "N", "Leave the N layers with the largest errors in float"},
              flags->float_layers, 0);
  command.add({"--max-error", "2%", "Quantise as much as keeps the outputs' error within this"},
              flags->max_error);
  command.add({"--max-output-error", "20%", "Fail if an output's error on held-out samples is larger"},
              flags->max_output_error);
  command.add({"--min-agreement", "90%", "Fail if an output keeps fewer of its labels"},
              flags->min_agreement);
  command.add_json_flag(flags->json);
  command.on_run([flags] { run(*flags); });
}

}  // namespace hone::cli
