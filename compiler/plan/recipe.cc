#include "compiler/plan/recipe.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "support/error.h"

namespace hone {
namespace {

constexpr std::array kNames{"fp32",        "fp16_weights", "bf16",        "fp16",      "int8_groups",
                            "int4_groups", "int16",        "int8_blocks", "int8_rows", "int8"};

bool is_usable(const LayerPrecision& precision) {
  const Encoding& encoding = precision.encoding;
  // A row's or a block's scale is found by dividing by the number of steps on each side of the zero point, so
  // both sides need at least one.
  const int64_t margin =
      precision.scheme == Scheme::int8_rows || precision.scheme == Scheme::int8_blocks ? 1 : 0;
  return encoding.factors.size() == encoding.means.size() && encoding.zero_point >= margin &&
         encoding.zero_point <= UINT8_MAX - margin &&
         std::ranges::all_of(encoding.factors,
                             [](double it) { return it > 0 && std::isnormal(static_cast<float>(it)); }) &&
         std::ranges::all_of(encoding.means, [](double it) { return std::isfinite(static_cast<float>(it)); });
}

}  // namespace

std::string name_of(Scheme scheme) { return kNames.at(static_cast<size_t>(scheme)); }

bool lowers_any(const Recipe& recipe) {
  return std::ranges::any_of(recipe, [](const LayerPrecision& it) { return it.scheme != Scheme::fp32; });
}

std::string scales_of(const LayerPrecision& precision) {
  if (!is_integer(precision.scheme)) return "{}";
  const Encoding& encoding = precision.encoding;
  return nlohmann::json{{"factors", encoding.factors},
                        {"means", encoding.means},
                        {"is_centred", encoding.is_centred},
                        {"zero_point", encoding.zero_point},
                        {"has_small_weights", encoding.has_small_weights}}
      .dump();
}

LayerPrecision parse_precision(const std::string& name, const std::string& scales) {
  const auto* const known = std::ranges::find(kNames, name);
  if (known == kNames.end()) throw bad_input("the plan has the unknown precision '" + name + "'");
  LayerPrecision precision{static_cast<Scheme>(known - kNames.begin())};
  if (!is_integer(precision.scheme)) return precision;
  try {
    const auto json = nlohmann::json::parse(scales);
    precision.encoding = {json.at("factors"), json.at("means"), json.at("is_centred"), json.at("zero_point"),
                          json.at("has_small_weights")};
  } catch (const nlohmann::json::exception& error) {
    throw bad_input(std::string("the plan's scales are malformed: ") + error.what());
  }
  if (!is_usable(precision)) throw bad_input("the plan's scales are out of range");
  return precision;
}

}  // namespace hone
