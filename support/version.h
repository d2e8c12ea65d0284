// hone's release number.
#pragma once

#include <string>

namespace hone {

std::string version();  // "0.1.0"

}  // namespace hone
