// Runs NVIDIA's assembler, ptxas. It is optional, and is used only where it is installed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/target.h"

namespace hone {

// On the PATH, or in /usr/local/cuda/bin.
std::optional<std::filesystem::path> find_ptxas();

struct Assembled {
  std::string cubin;
  int64_t spilled_bytes = 0;  // The bytes of register spill stores.
};

// Nothing if there is no ptxas, or it refuses the code.
std::optional<Assembled> assemble(std::string_view ptx, const Target& target);

}  // namespace hone
