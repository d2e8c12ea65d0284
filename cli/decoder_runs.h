// Runs of a decoder's library on made-up tokens.
#pragma once

#include "cli/loaded_library.h"

namespace hone::cli {

// The number of positions that a run on these inputs adds to the KV cache.
int64_t new_positions(const Manifest& manifest, const Inputs& inputs);

// The number of positions that the cache must hold before the run. Nothing if no input has the total length.
std::optional<int64_t> earlier_positions(const Manifest& manifest, const Inputs& inputs);

// Made-up inputs for `fresh` positions that follow `held` cached ones. Other dimensions are as in `like`.
Inputs next_inputs(const Manifest& manifest, const Inputs& like, int64_t held, int64_t fresh);

// Rewinds, or runs made-up prompts, until the KV cache holds exactly `positions`.
void hold_positions(LoadedLibrary& library, const Inputs& like, int64_t positions);

}  // namespace hone::cli
