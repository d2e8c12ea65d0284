// Runs of a decoder's library on made-up tokens.
#pragma once

#include "cli/loaded_library.h"

namespace hone::cli {

// How many of the inputs' positions are the run's own.
int64_t new_positions(const Manifest& manifest, const Inputs& inputs);

// How many the cache must hold before the run. Nothing if no input says.
std::optional<int64_t> earlier_positions(const Manifest& manifest, const Inputs& inputs);

// Made-up inputs for so many positions after those that are held, at the other dimensions of `like`.
Inputs next_inputs(const Manifest& manifest, const Inputs& like, int64_t held, int64_t fresh);

// Rewinds, or runs prompts, until the cache holds so many positions.
void hold_positions(LoadedLibrary& library, const Inputs& like, int64_t positions);

}  // namespace hone::cli
