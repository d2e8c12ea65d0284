// The limits that Linux's control groups, of either version, put on this process.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hone {

struct GroupLimits {
  int64_t cores = INT64_MAX;  // The whole cores in its quota of processor time.
  int64_t memory_bytes = INT64_MAX;
};

// The tightest of its own groups' and of all those above them. `root` is the folder that holds proc/ and
// sys/.
GroupLimits control_group_limits(const std::filesystem::path& root = "/");

}  // namespace hone
