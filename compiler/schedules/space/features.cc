#include "compiler/schedules/space/features.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "compiler/schedules/space/knobs.h"

namespace hone {
namespace {

// In each step of K, a tile loads a scalar for each row, and a vector for every this many columns.
constexpr double kUsualLanes = 8;

// Derived features of a GEMM, such as its tile's utilisation and its cache blocks' sizes. Unlike the raw
// knobs, they are comparable between tasks. On a GPU the tile is that of a whole thread block.
void add_gemm_features(const std::string& prefix, const Traits& traits, const Schedule& schedule,
                       Features& features) {
  if (!schedule.find(kTile) && !schedule.find(gpu::kWarpTile)) return;
  std::vector<double> tile = numbers_in(schedule.find(kTile).value_or(schedule[gpu::kWarpTile]));
  std::ranges::transform(tile, numbers_in(schedule[gpu::kWarps]), tile.begin(), std::multiplies());
  const auto trait = [&](const char* name) {
    return traits.contains(prefix + name) ? traits.at(prefix + name) : 1;
  };
  const auto block = [&](const Knob<int64_t>& knob, double extent) {
    return schedule[knob] > 0 ? std::min(static_cast<double>(schedule[knob]), extent) : extent;
  };
  const bool transposed = schedule[kVectorAxis] == VectorAxis::m;
  const double rows =
      std::ceil(trait(transposed ? "columns" : "rows") / std::pow(side_of(schedule[kAlgorithm]), 2));
  const double columns = trait(transposed ? "rows" : "columns");
  const double depth = trait("depth");
  const auto add = [&](const char* name, double value) { features.emplace_back(prefix + name, value); };
  add("tile_area", tile[0] * tile[1]);
  add("tile_loads", 1 / tile[0] + kUsualLanes / tile[1]);
  add("rows_used", rows / (std::ceil(rows / tile[0]) * tile[0]));
  add("columns_used", columns / (std::ceil(columns / tile[1]) * tile[1]));
  add("chunk", block(kKBlock, depth) * tile[1]);
  add("chunk_depth", block(kKBlock, depth));
  add("left_block", block(kMBlock, rows) * depth);
  add("right_block", block(kNBlock, columns) * depth);
  add("chunk_uses", block(kMBlock, rows) / tile[0]);
  add("row_blocks", std::ceil(rows / block(kMBlock, rows)));
}

}  // namespace

Features features_of(const std::string& kind, const Traits& traits, const Schedule& schedule) {
  Features features(traits.begin(), traits.end());
  features.emplace_back("kind=" + kind, 1);
  std::set<std::string> prefixes;
  for (const auto& [knob, value] : schedule.values) {
    if (const auto* word = std::get_if<std::string>(&value)) features.emplace_back(knob + "=" + *word, 1);
    const std::vector<double> numbers = numbers_in(value);
    for (size_t k = 0; k < numbers.size(); ++k)
      features.emplace_back(knob + "#" + std::to_string(k), numbers[k]);
    prefixes.insert(knob.substr(0, knob.rfind('.') + 1));
  }
  for (const std::string& prefix : prefixes)
    add_gemm_features(prefix, traits, prefix.empty() ? schedule : schedule.under(prefix), features);
  // XGBoost refuses a row that has a name twice.
  std::ranges::sort(features);
  features.erase(std::ranges::unique(features, {}, &Features::value_type::first).begin(), features.end());
  return features;
}

}  // namespace hone
