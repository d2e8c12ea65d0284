// The precision of each of a model's layers, with all that is needed to compile it again without samples.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

// How a layer multiplies. docs/precision.md describes each.
enum class Scheme : uint8_t {
  fp32,
  fp16_weights,
  bf16,
  fp16,
  int8_groups,
  int4_groups,
  int16,
  int8_blocks,
  int8_rows,
  int8
};

// Whether the scheme quantises its input with an Encoding.
inline bool is_integer(Scheme scheme) { return scheme >= Scheme::int16; }

// Whether the scheme's weights are quantised in groups, for an op::BlockMatMul.
inline bool is_in_groups(Scheme scheme) {
  return scheme == Scheme::int8_groups || scheme == Scheme::int4_groups;
}
std::string name_of(Scheme scheme);

// How a layer's input is quantised. Each channel has its mean subtracted, if it is centred, and is multiplied
// by its factor. The weights are divided by the same factor. In Scheme::int8 the result is already in
// quantisation steps. The other schemes then scale each row or block at run time.
struct Encoding {
  std::vector<double> factors;
  std::vector<double> means;
  bool is_centred = false;
  int64_t zero_point = 0;  // The byte that stands for 0.
  // Uses smaller int8 weights, so that pairs of products rarely saturate; see compiler/tasks/saturation.h.
  bool has_small_weights = false;
};

struct LayerPrecision {
  Scheme scheme = Scheme::fp32;
  Encoding encoding;  // Of an integer scheme.
};

// One for each layer, in the order of compiler/precision/layers.h.
using Recipe = std::vector<LayerPrecision>;

bool lowers_any(const Recipe& recipe);

// The precision's Encoding as a JSON object, which is empty for a scheme that has none.
std::string scales_of(const LayerPrecision& precision);
// The reverse of `name_of` and `scales_of`. Anything else is bad input.
LayerPrecision parse_precision(const std::string& name, const std::string& scales);

}  // namespace hone
