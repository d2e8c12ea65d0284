// Big and little cores.
#pragma once

#include <string>

namespace hone {

// A shell's command that prints the top speed and the capacity of each core that has them.
inline constexpr const char* kListSpeeds =
    "cd /sys/devices/system/cpu && grep -sH . cpu[0-9]*/cpufreq/cpuinfo_max_freq cpu[0-9]*/cpu_capacity";

// A '1' or a '0' for each core, by the rule of runtime/cores.h. `speeds` is what kListSpeeds printed.
std::string choose_cores(const std::string& speeds, const std::string& kind);

}  // namespace hone
