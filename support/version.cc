#include "support/version.h"

namespace hone {

std::string version() { return HONE_VERSION; }

}  // namespace hone
