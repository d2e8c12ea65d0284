#include "cli/decoder_runs.h"

#include <algorithm>

namespace hone::cli {
namespace {

// The cache is filled in prompts of at most this length, because each position may output a row of logits.
constexpr int64_t kLongestPrompt = 128;

std::optional<size_t> position_of(const Manifest& manifest, const std::string& dim) {
  const auto found = std::ranges::find(manifest.dims, dim, &Manifest::Dim::name);
  return found == manifest.dims.end() ? std::nullopt : std::optional<size_t>(found - manifest.dims.begin());
}

}  // namespace

int64_t new_positions(const Manifest& manifest, const Inputs& inputs) {
  const std::optional<size_t> fresh = position_of(manifest, manifest.context->fresh);
  return fresh ? inputs.dims[*fresh] : 1;
}

std::optional<int64_t> earlier_positions(const Manifest& manifest, const Inputs& inputs) {
  const std::optional<size_t> total = position_of(manifest, manifest.context->total);
  return total ? std::optional(std::max<int64_t>(inputs.dims[*total] - new_positions(manifest, inputs), 0))
               : std::nullopt;
}

Inputs next_inputs(const Manifest& manifest, const Inputs& like, int64_t held, int64_t fresh) {
  std::map<std::string, int64_t> dims;
  for (size_t k = 0; k < like.dims.size(); ++k) {
    const std::string& name = manifest.dims[k].name;
    dims[name] = name == manifest.context->fresh   ? fresh
                 : name == manifest.context->total ? held + fresh
                                                   : like.dims[k];
  }
  return gather_inputs(manifest, {}, true, dims);
}

void hold_positions(LoadedLibrary& library, const Inputs& like, int64_t positions) {
  const Manifest& manifest = library.manifest();
  const std::optional<size_t> fresh = position_of(manifest, manifest.context->fresh);
  const int64_t longest = fresh ? std::min(manifest.dims[*fresh].max, kLongestPrompt) : 1;
  library.rewind(std::min(library.positions(), positions));
  for (int64_t held = library.positions(); held < positions; held = library.positions()) {
    const Inputs inputs = next_inputs(manifest, like, held, std::min(positions - held, longest));
    // A failed run adds no positions, so this loop would never end. Dropping `are_made_up` makes a failure
    // throw.
    library.set_inputs({inputs.tensors, inputs.dims});
    library.run();
  }
}

}  // namespace hone::cli
