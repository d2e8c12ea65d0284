// Adds the ABI version tag that a DSP's loader expects in a shared object, and that lld does not write.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hone {

// Overwrites the DT_FLAGS_1 entry with the version tag. Link the object with `-z now`, so that it has that
// entry.
std::string with_hexagon_version(std::string object);

// The same in two steps, for a file that is not read whole: the tag's offset, and its bytes.
int64_t place_of_hexagon_version(std::string_view object);
std::string_view hexagon_version();

}  // namespace hone
