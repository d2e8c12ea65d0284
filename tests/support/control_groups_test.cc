#include "support/control_groups.h"

#include <gtest/gtest.h>

#include <map>

#include "support/files.h"

namespace hone::test {
namespace {

using Limits = std::pair<int64_t, int64_t>;  // Cores and bytes.

Limits limits_among(const std::map<std::string, std::string>& files) {
  const TemporaryFolder root;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root.path() / name).parent_path());
    write_file(root.path() / name, text + "\n");
  }
  const GroupLimits limits = control_group_limits(root.path());
  return {limits.cores, limits.memory_bytes};
}

const char* const kUnified = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";

TEST(ControlGroups, AServiceHasTheTightestOfItsOwnAndItsSlices) {
  EXPECT_EQ(limits_among({{"proc/self/cgroup", "0::/system.slice/hone:1.service"},
                          {"proc/self/mountinfo", kUnified},
                          {"sys/fs/cgroup/system.slice/cpu.max", "800000 100000"},
                          {"sys/fs/cgroup/system.slice/memory.max", "4096"},
                          {"sys/fs/cgroup/system.slice/hone:1.service/cpu.max", "250000 100000"},
                          {"sys/fs/cgroup/system.slice/hone:1.service/memory.max", "max"},
                          {"sys/fs/cgroup/system.slice/other.service/memory.max", "1"}}),
            Limits(2, 4096));
}

TEST(ControlGroups, AContainersAreAtTheTop) {
  EXPECT_EQ(limits_among({{"proc/self/cgroup", "0::/"},
                          {"proc/self/mountinfo", kUnified},
                          {"sys/fs/cgroup/cpu.max", "max 100000"},
                          {"sys/fs/cgroup/memory.max", "8192"}}),
            Limits(INT64_MAX, 8192));
}

TEST(ControlGroups, VersionOneHasAHierarchyForEachControllerAndMayMountAPartOfIt) {
  EXPECT_EQ(
      limits_among({{"proc/self/cgroup", "5:memory:/slurm/job_7/step_0\n4:cpu,cpuacct:/docker/1f\n0::/"},
                    {"proc/self/mountinfo",
                     "31 25 0:27 /docker/1f /sys/fs/cgroup/cpu\\040time rw - cgroup cgroup rw,cpu,cpuacct\n"
                     "32 25 0:28 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
                     "33 25 0:28 /other /mnt rw - cgroup cgroup rw,memory"},
                    {"sys/fs/cgroup/cpu time/cpu.cfs_quota_us", "300000"},
                    {"sys/fs/cgroup/cpu time/cpu.cfs_period_us", "100000"},
                    {"sys/fs/cgroup/memory/slurm/job_7/memory.limit_in_bytes", "2048"},
                    {"sys/fs/cgroup/memory/slurm/job_7/step_0/memory.limit_in_bytes", "9223372036854771712"},
                    {"mnt/memory.limit_in_bytes", "1"}}),
      Limits(3, 2048));
}

TEST(ControlGroups, NoneIsNoLimit) {
  EXPECT_EQ(limits_among({}), Limits(INT64_MAX, INT64_MAX));
  EXPECT_EQ(limits_among({{"proc/self/cgroup", "4:cpu:/"},
                          {"proc/self/mountinfo", "31 25 0:27 / /cpu rw - cgroup cgroup rw,cpu"},
                          {"cpu/cpu.cfs_quota_us", "-1"},
                          {"cpu/cpu.cfs_period_us", "100000"}}),
            Limits(INT64_MAX, INT64_MAX));
}

}  // namespace
}  // namespace hone::test
