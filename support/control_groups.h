// The limits that Linux's control groups (cgroups v1 or v2) put on this process.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hone {

struct GroupLimits {
  int64_t cores = INT64_MAX;  // The CPU quota, rounded down to whole cores.
  int64_t memory_bytes = INT64_MAX;
};

// The tightest limits of this process's groups and all their ancestors. `root` is the folder that holds proc/
// and sys/.
GroupLimits control_group_limits(const std::filesystem::path& root = "/");

}  // namespace hone
