// Picks the big or the little cores of a device.
#pragma once

#include <string>

namespace hone {

// A shell command that prints the maximum frequency and the capacity of each core that reports them.
inline constexpr const char* kListSpeeds =
    "cd /sys/devices/system/cpu && grep -sH . cpu[0-9]*/cpufreq/cpuinfo_max_freq cpu[0-9]*/cpu_capacity";

// Returns a character for each core: '1' if the core is of this `kind` by the rule in runtime/cores.h, else
// '0'. `speeds` is the output of kListSpeeds.
std::string choose_cores(const std::string& speeds, const std::string& kind);

}  // namespace hone
