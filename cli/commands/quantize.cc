#include "compiler/quantize/quantize.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "cli/commands/commands.h"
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
  std::optional<int64_t> float_layers;
  bool power_of_two = false;
  bool json = false;
};

double parse_percent(std::string_view text, const char* flag, double least) {
  if (text.ends_with('%')) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_in_range = value > least && value <= 100;
  if (error != std::errc() || end != text.data() + text.size() || !is_in_range)
    throw bad_input(fmt::format("{} takes a percentage above {} and up to 100, not '{}'", flag, least, text));
  return value;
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
  if (!flags.percentile.empty()) options.percentile = parse_percent(flags.percentile, "--percentile", 50);
  if (!flags.max_error.empty()) options.max_error = parse_percent(flags.max_error, "--max-error", 0) / 100;
  return options;
}

void check_output(const Flags& flags) {
  std::vector<fs::path> inputs{flags.model, flags.samples};
  for (const fs::path& file : external_files(flags.model))
    inputs.push_back(fs::path(flags.model).parent_path() / file);
  std::error_code missing;
  if (std::ranges::any_of(
          inputs, [&](const fs::path& input) { return fs::equivalent(input, flags.output, missing); }))
    throw bad_input("-o " + flags.output + " would replace an input");
}

void run(const Flags& flags) {
  const quantize::Options options = options_of(flags);
  check_output(flags);
  quantize::Result result;
  OutputFile(flags.output).install([&](const fs::path& file) {
    result = quantize::quantize_model(flags.model, flags.samples, options);
    write_file(file, result.model);
  });

  Table table{{"layer", "type", "error", "precision"}, {}};
  for (const quantize::LayerReport& layer : result.layers) {
    table.rows.push_back({layer.name, layer.type,
                          flags.json ? Cell(layer.error) : Cell(fmt::format("{:5.2f}%", 100 * layer.error)),
                          layer.quantized ? "int8" : "fp32"});
  }
  if (flags.json)
    return print_json(Record{{"file", flags.output}, {"cosine", result.cosine}, {"layers", to_json(table)}});
  print_table(table, false);
  print_line(
      fmt::format("{}: cosine {:.5f} to the float model, on the samples", flags.output, result.cosine));
}

}  // namespace

void add_quantize(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("quantize", "Make an int8 ONNX model of a float one, from sample inputs",
                          "hone quantize resnet50.onnx --calibration samples.npz -o resnet50-int8.onnx");
  command.add({"MODEL", "FILE", "A float ONNX model", true}, flags->model);
  command.add(
      {"--calibration", "SAMPLES.npz", "An array for each input, with the samples on a new first axis", true},
      flags->samples);
  command.add({"-o,--output", "FILE", "The QDQ model to write", true}, flags->output);
  command.add({"--method", "M", "How ranges are chosen: minmax (the default), percentile or entropy"},
              flags->method);
  command.add({"--percentile", "99.99", "The share of the values that a range holds"}, flags->percentile);
  command.add_flag("--power-of-two", "Round every scale up to a power of two", flags->power_of_two);
  command.add({"--float-layers", "N", "Leave the N layers with the largest errors in float"},
              flags->float_layers, 0);
  command.add({"--max-error", "5%", "Leave the layers with a larger error in float"}, flags->max_error);
  command.add_json_flag(flags->json);
  command.on_run([flags] { run(*flags); });
}

}  // namespace hone::cli
