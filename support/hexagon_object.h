// What a DSP's loader expects of a shared object, and lld does not write.
#pragma once

#include <string>

namespace hone {

// Gives it the tag with its ABI's version, in the place of DT_FLAGS_1. So it must be linked with `-z now`.
std::string with_hexagon_version(std::string object);

}  // namespace hone
