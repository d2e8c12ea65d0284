#include "tuner/features.h"

#include <algorithm>
#include <cmath>

namespace hone::tuner {
namespace {

// A tile loads a scalar for each row, and a vector for so many columns.
constexpr double kUsualLanes = 8;

// None if the knob is absent. An imported record may also hold a word where a number belongs.
std::vector<double> numbers_of(const Schedule& schedule, const std::string& knob) {
  return schedule.contains(knob) ? numbers_in(knob, schedule.at(knob)) : std::vector<double>();
}

// What a tile and its blocks come to for this product. These mean the same from task to task, as the knobs do
// not.
void add_product_features(const std::string& prefix, const std::vector<double>& tile, const Traits& traits,
                          const Schedule& schedule, Features& features) {
  const auto trait = [&](const char* name) {
    return traits.contains(prefix + name) ? traits.at(prefix + name) : 1;
  };
  const auto is = [&](const char* knob, const char* word) {
    return schedule.contains(prefix + knob) && schedule.at(prefix + knob) == KnobValue(word);
  };
  const auto block = [&](const char* knob, double extent) {
    const std::vector<double> numbers = numbers_of(schedule, prefix + knob);
    return numbers.empty() ? extent : std::min(numbers[0], extent);
  };
  const double pixels = is("algorithm", "winograd4") ? 16 : is("algorithm", "winograd2") ? 4 : 1;
  const bool turned = is("vector_axis", "m");
  const double rows = std::ceil(trait(turned ? "columns" : "rows") / pixels);
  const double columns = trait(turned ? "rows" : "columns");
  const double depth = trait("depth");
  const auto add = [&](const char* name, double value) { features.emplace_back(prefix + name, value); };
  add("tile_area", tile[0] * tile[1]);
  add("tile_loads", 1 / tile[0] + kUsualLanes / tile[1]);
  add("rows_used", rows / (std::ceil(rows / tile[0]) * tile[0]));
  add("columns_used", columns / (std::ceil(columns / tile[1]) * tile[1]));
  add("chunk", block("k_block", depth) * tile[1]);
  add("chunk_depth", block("k_block", depth));
  add("left_block", block("m_block", rows) * depth);
  add("right_block", block("n_block", columns) * depth);
  add("chunk_uses", block("m_block", rows) / tile[0]);
  add("row_blocks", std::ceil(rows / block("m_block", rows)));
}

// On a GPU it is a whole block's.
std::vector<double> tile_of(const std::string& knob, const Schedule& schedule) {
  std::vector<double> tile = numbers_of(schedule, knob);
  const std::vector<double> warps = numbers_of(schedule, "warps");
  for (size_t k = 0; k < warps.size(); ++k) tile[k] *= warps[k];
  return tile;
}

}  // namespace

Features features_of(const std::string& kind, const Traits& traits, const Schedule& schedule) {
  Features features(traits.begin(), traits.end());
  features.emplace_back("kind=" + kind, 1);
  for (const auto& [knob, value] : schedule) {
    const std::vector<double> numbers = numbers_in(knob, value);
    if (numbers.empty()) features.emplace_back(knob + "=" + std::get<std::string>(value), 1);
    for (size_t k = 0; k < numbers.size(); ++k)
      features.emplace_back(knob + "#" + std::to_string(k), numbers[k]);
    if (numbers.size() == 2 && knob.ends_with("tile"))
      add_product_features(knob.substr(0, knob.find('.') + 1), tile_of(knob, schedule), traits, schedule,
                           features);
  }
  // XGBoost refuses a row that has a name twice.
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features, {}, &Features::value_type::first).begin(), features.end());
  return features;
}

}  // namespace hone::tuner
