#include "compiler/import/model_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "compiler/graph/shapes.h"
#include "support/error.h"
#include "support/npy.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr int64_t kMostPositions = int64_t{1} << 18;

std::optional<int64_t> parse_extent(std::string_view text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || text.starts_with('-') || end != text.data() + text.size() ||
      value > kMaxElements)
    return {};
  return value;
}

std::optional<DimBinding> parse_binding(std::string_view text) {
  const std::vector<std::string> halves = split(text, "@");
  const std::vector<std::string> stepped = split(halves[0], "/");
  const std::vector<std::string> ends = split(stepped[0], "..");
  const int64_t step = stepped.size() == 1 ? 1 : parse_extent(stepped[1]).value_or(0);
  const std::optional<int64_t> min = parse_extent(ends.front());
  const std::optional<int64_t> max = parse_extent(ends.back());
  if (halves.size() > ends.size() || ends.size() > 2 || !min || !max || *min > *max) return {};
  if (stepped.size() > ends.size() || step == 0 || *min % step != 0 || *max % step != 0) return {};
  DimBinding binding{*min, *max, *min < *max ? step : 1};
  for (const std::string& size : halves.size() > 1 ? split(halves[1], ",") : std::vector<std::string>()) {
    const std::optional<int64_t> value = parse_extent(size);
    if (!value || *value < *min || *value > *max || *value % step != 0) return {};
    if (*min < *max && std::ranges::count(binding.tuned_at, *value) == 0) binding.tuned_at.push_back(*value);
  }
  std::ranges::sort(binding.tuned_at);
  return binding;
}

std::optional<DeclaredShape> parse_shape(std::string_view text) {
  // Accept a shape as Python prints a list or a tuple.
  if ((text.starts_with('[') && text.ends_with(']')) || (text.starts_with('(') && text.ends_with(')')))
    text = text.substr(1, text.size() - 2);
  const bool may_name = text.find(',') != std::string_view::npos;
  std::vector<std::string> parts = split(replace_all(text, ", ", ","), may_name ? "," : "x");
  if (parts.back().empty() && (may_name || parts.size() == 1)) parts.pop_back();
  DeclaredShape shape;
  for (const std::string& part : parts) {
    const std::optional<int64_t> value = parse_extent(part);
    if (!value && (!may_name || part.find_first_not_of("-+.0123456789") == std::string::npos)) return {};
    shape.push_back(value ? DeclaredExtent{*value} : DeclaredExtent{.name = part});
  }
  return shape;
}

template <typename Number>
std::optional<std::string> shortest_as(std::string_view text) {
  Number value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(fmt::format("{}", value)) : std::nullopt;
}

std::optional<ConstantBinding> parse_constant(std::string_view text) {
  ConstantBinding binding;
  if (const size_t end = text.find(']'); text.starts_with('[') && end != std::string_view::npos) {
    binding.shape = parse_shape(text.substr(0, end + 1));
    text.remove_prefix(end + 1);
    if (!binding.shape) return {};
    if (text.empty()) return binding;
  }
  for (const std::string& word : split(replace_all(replace_all(text, "true", "1"), "false", "0"), ",")) {
    std::optional<std::string> number = word == "-0" ? word : shortest_as<int64_t>(word);
    if (!number) number = shortest_as<uint64_t>(word);
    if (!number) number = shortest_as<double>(word);
    if (!number) return {};
    binding.numbers.push_back(*number);
  }
  return binding;
}

// Parses NAME=VALUE flags. It splits at the last equals sign, since only names may contain one.
template <typename Value>
std::map<std::string, Value> parse_flags(const std::vector<std::string>& flags, const char* flag,
                                         const char* form, std::optional<Value> (*parse)(std::string_view)) {
  std::map<std::string, Value> values;
  for (const std::string& text : flags) {
    const size_t equals = text.rfind('=');
    const std::optional<Value> value =
        equals == 0 || equals == std::string::npos ? std::nullopt : parse(text.substr(equals + 1));
    if (!value) throw bad_input(fmt::format("cannot read {} {}: write {}", flag, text, form));
    const auto [entry, is_new] = values.try_emplace(text.substr(0, equals), *value);
    if (entry->second != *value)
      throw bad_input(fmt::format("{} gives two values for {}", flag, entry->first));
  }
  return values;
}

std::string to_string(const DeclaredShape& shape) {
  std::vector<std::string> extents;
  for (const DeclaredExtent& extent : shape)
    extents.push_back(extent.name.empty() ? std::to_string(extent.value) : extent.name);
  return fmt::format("{}{}", fmt::join(extents, ","), extents.size() == 1 ? "," : "");
}

}  // namespace

std::string to_string(const DimBinding& binding) {
  if (binding.min == binding.max) return std::to_string(binding.min);
  return fmt::format("{}..{}{}{}{}", binding.min, binding.max,
                     binding.step == 1 ? "" : fmt::format("/{}", binding.step),
                     binding.tuned_at.empty() ? "" : "@", fmt::join(binding.tuned_at, ","));
}

std::map<std::string, DimBinding> parse_dims(const std::vector<std::string>& flags) {
  return parse_flags(flags, "--dim",
                     "NAME=SIZE or NAME=MIN..MAX[/STEP][@SIZE,SIZE], with sizes from 0 up, in the range, and "
                     "multiples of the step",
                     parse_binding);
}

std::map<std::string, DeclaredShape> parse_shapes(const std::vector<std::string>& flags) {
  return parse_flags(flags, "--shape", "INPUT=1x3x224x224 or INPUT=n,3,224,224, with extents from 0 up",
                     parse_shape);
}

std::string inline_constant(const std::string& flag) {
  constexpr int64_t kMostElements = 65'536;
  const size_t equals = flag.find('=');
  if (equals == std::string::npos || !flag.ends_with(".npy")) return flag;
  const Tensor tensor = read_npy(flag.substr(equals + 1));
  if (tensor.size() > kMostElements) {
    throw bad_input(fmt::format(
        "--constant {}: it has {} elements, and the limit is {}; store it in the model as an initializer",
        flag, tensor.size(), kMostElements));
  }
  std::vector<std::string> numbers;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    numbers.push_back(is_float(tensor.dtype())          ? fmt::format("{}", tensor.real_at(i))
                      : tensor.dtype() == DType::uint64 ? std::to_string(tensor.elements<uint64_t>()[i])
                                                        : std::to_string(tensor.integer_at(i)));
  }
  return fmt::format("{}=[{}]{}", flag.substr(0, equals), fmt::join(tensor.shape(), "x"),
                     fmt::join(numbers, ","));
}

std::map<std::string, ConstantBinding> parse_constants(const std::vector<std::string>& flags) {
  return parse_flags(flags, "--constant", "INPUT=NUMBER, INPUT=NUMBER,NUMBER... or INPUT=FILE.npy",
                     parse_constant);
}

std::string to_flags(const ModelOptions& options) {
  constexpr size_t kLongestConstant = 200;
  std::string text;
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) text += fmt::format(" {} {}", flag, shell_word(value));
  };
  for (const std::string& dim : options.dims) add("--dim", dim);
  for (const std::string& shape : options.shapes) add("--shape", shape);
  for (const std::string& constant : options.constants)
    add("--constant", constant.size() > kLongestConstant
                          ? constant.substr(0, constant.rfind('=')) + "=FILE.npy"
                          : constant);
  for (const std::string& state : options.states) add("--state", state);
  add("--max-extent", options.max_extent ? std::to_string(*options.max_extent) : "");
  add("--context", options.context ? std::to_string(*options.context) : "");
  if (options.last_position) text += " --last-position";
  add("--cache-precision", options.cache_precision);
  add("--signature", options.signature);
  add("--precision", options.precision == "fp32" ? "" : options.precision);
  add("--max-error", options.max_error);
  return options.no_winograd ? text + " --no-winograd" : text;
}

op::Arithmetic arithmetic_for(const std::string& precision) {
  if (precision == "fp32") return op::Arithmetic::plain;
  if (precision == "bf16") return op::Arithmetic::bfloat16;
  if (precision == "fp16") return op::Arithmetic::float16;
  if (precision == "tf32") return op::Arithmetic::tf32;
  throw bad_input("unknown precision '" + precision + "'" +
                  suggestion_for(precision, {"fp32", "bf16", "tf32", "fp16"}) +
                  "; use fp32, bf16, tf32 or fp16");
}

double parse_percentage(const std::string& text, const std::string& flag) {
  double percent = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), percent);
  // The % sign is required: a bare 0.02 could mean 2% or 0.02%.
  const bool is_in_range = percent > 0 && percent <= 100;
  if (error != std::errc() || std::string_view(end) != "%" || !is_in_range)
    throw bad_input(flag + " takes a percentage above 0 and up to 100 with its sign, such as 2%, not '" +
                    text + "'");
  return percent / 100;
}

double parse_error_budget(const std::string& max_error) {
  return max_error.empty() ? 0 : parse_percentage(max_error, "--max-error");
}

std::string canonical_json(const ModelOptions& options) {
  arithmetic_for(options.precision);
  nlohmann::json json{{"dims", nlohmann::json::object()},
                      {"shapes", nlohmann::json::object()},
                      {"precision", options.precision}};
  if (!options.max_error.empty()) {
    if (options.precision != "fp32")
      throw bad_input("give --max-error or --precision, not both: the budget chooses each layer's precision");
    json["max_error"] = fmt::format("{:g}%", 100 * parse_error_budget(options.max_error));
  }
  if (options.no_winograd) json["no_winograd"] = true;
  if (!options.signature.empty()) json["signature"] = options.signature;
  for (const auto& [name, binding] : parse_dims(options.dims)) json["dims"][name] = to_string(binding);
  for (const auto& [name, shape] : parse_shapes(options.shapes)) json["shapes"][name] = to_string(shape);
  for (const auto& [name, constant] : parse_constants(options.constants)) {
    json["constants"][name] =
        fmt::format("{}{}", constant.shape ? "[" + to_string(*constant.shape) + "]" : "",
                    fmt::join(constant.numbers, ","));
  }
  if (!options.states.empty()) json["states"] = std::set(options.states.begin(), options.states.end());
  if (options.max_extent) {
    if (*options.max_extent < 1 || *options.max_extent > kMaxElements)
      throw bad_input(fmt::format("--max-extent takes a number from 1 to {}", kMaxElements));
    json["max_extent"] = *options.max_extent;
  }
  if (options.context) {
    if (*options.context < 2 || *options.context > kMostPositions)
      throw bad_input(fmt::format("--context takes a number from 2 to {}", kMostPositions));
    json["context"] = *options.context;
  }
  if (options.last_position && !options.context) throw bad_input("--last-position goes with --context");
  if (options.last_position) json["last_position"] = true;
  if (!options.cache_precision.empty()) {
    if (options.cache_precision != "fp16" || !options.context)
      throw bad_input("--cache-precision takes fp16, and goes with --context");
    json["cache_precision"] = options.cache_precision;
  }
  try {
    return json.dump();
  } catch (const nlohmann::json::exception&) {
    throw bad_input("a name in --dim, --shape, --constant, --state or --signature is not UTF-8");
  }
}

ModelOptions parse_model_options(const std::string& json) {
  try {
    const auto parsed = nlohmann::json::parse(json);
    ModelOptions options{.precision = parsed.at("precision"),
                         .no_winograd = parsed.value("no_winograd", false)};
    options.signature = parsed.value("signature", "");
    options.max_error = parsed.value("max_error", "");
    for (const auto& dim : parsed.at("dims").items())
      options.dims.push_back(dim.key() + "=" + dim.value().get<std::string>());
    for (const auto& shape : parsed.at("shapes").items())
      options.shapes.push_back(shape.key() + "=" + shape.value().get<std::string>());
    for (const auto& [name, value] : parsed.value("constants", std::map<std::string, std::string>()))
      options.constants.push_back(fmt::format("{}={}", name, value));
    options.states = parsed.value("states", options.states);
    if (parsed.contains("max_extent")) options.max_extent = parsed.at("max_extent").get<int64_t>();
    if (parsed.contains("context")) options.context = parsed.at("context").get<int64_t>();
    options.last_position = parsed.value("last_position", false);
    options.cache_precision = parsed.value("cache_precision", "");
    return options;
  } catch (const nlohmann::json::exception& error) {
    throw bad_input(std::string("a model's options are malformed: ") + error.what());
  }
}

}  // namespace hone
