// Any bytes are bad input, or a tensor that is written and read back the same.
#include <cstdlib>

#include "support/error.h"
#include "support/npy.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    const std::string written = hone::to_npy(hone::parse_npy({data, size}));
    if (hone::to_npy(hone::parse_npy(written)) != written) std::abort();
  } catch (const hone::Error& error) {
    if (error.fault() != hone::Fault::bad_input) std::abort();
  }
  return 0;
}
