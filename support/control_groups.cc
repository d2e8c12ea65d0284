// /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo says where each
// hierarchy, or a part of it, is mounted. For example, with version 1 in a container:
//
//   4:cpu,cpuacct:/docker/1f/job
//   31 25 0:27 /docker/1f /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct
//
// The limits are then in /sys/fs/cgroup/cpu and /sys/fs/cgroup/cpu/job. Version 2 has one hierarchy, whose
// line names no controllers.
#include "support/control_groups.h"

#include <algorithm>
#include <fstream>
#include <map>

#include "support/text.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// This process's group for each controller. Version 2's group is under the empty name.
std::map<std::string, fs::path> own_groups(const fs::path& root) {
  std::map<std::string, fs::path> groups;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(file, number, ':') &&
                                               std::getline(file, controllers, ':') &&
                                               std::getline(file, group);) {
    for (const std::string& controller : split(controllers, ",")) groups[controller] = group;
  }
  return groups;
}

fs::path mounted_path(const std::string& field) {
  return replace_all(replace_all(field, "\\040", " "), "\\134", "\\");
}

// Where there is no limit, a file is missing, or holds "max" or -1.
void tighten(GroupLimits& limits, const fs::path& group) {
  int64_t quota = 0;
  int64_t period = 0;
  if ((std::ifstream(group / "cpu.max") >> quota >> period ||
       (std::ifstream(group / "cpu.cfs_quota_us") >> quota &&
        std::ifstream(group / "cpu.cfs_period_us") >> period)) &&
      quota > 0 && period > 0)
    limits.cores = std::min(limits.cores, quota / period);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    if (int64_t bytes = 0; std::ifstream(group / name) >> bytes && bytes > 0)
      limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
}

}  // namespace

GroupLimits control_group_limits(const fs::path& root) {
  const std::map<std::string, fs::path> groups = own_groups(root);
  GroupLimits limits;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    const std::vector<std::string> halves = split(line, " - ");
    const std::vector<std::string> mount = split(halves.front(), " ");
    const std::vector<std::string> system = split(halves.back(), " ");
    if (mount.size() < 5 || (system[0] != "cgroup" && system[0] != "cgroup2")) continue;
    for (const std::string& controller : split(system[0] == "cgroup" ? system.back() : "", ",")) {
      if (!groups.contains(controller)) continue;
      const fs::path below = groups.at(controller).lexically_relative(mounted_path(mount[3]));
      if (below.empty() || *below.begin() == "..") continue;
      fs::path group = root / mounted_path(mount[4]).relative_path();
      tighten(limits, group);
      for (const fs::path& name : below) tighten(limits, group /= name);
    }
  }
  return limits;
}

}  // namespace hone
