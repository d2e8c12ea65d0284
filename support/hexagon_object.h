// What a DSP's loader expects of a shared object, and lld does not write.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hone {

// Gives it the tag with its ABI's version, in the place of DT_FLAGS_1. So it must be linked with `-z now`.
std::string with_hexagon_version(std::string object);

// The same in two steps, for a file that is not read whole: where the tag goes, and its bytes.
int64_t place_of_hexagon_version(std::string_view object);
std::string_view hexagon_version();

}  // namespace hone
