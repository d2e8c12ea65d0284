// Big and little cores.
#pragma once

#include <string>

namespace hone {

// A shell's command that prints the top speed of each core that has one.
inline constexpr const char* kListSpeeds =
    "cd /sys/devices/system/cpu && grep . cpu[0-9]*/cpufreq/cpuinfo_max_freq";

// A '1' or a '0' for each core. The little cores are the slowest kind, and all others are big. Where there is
// one kind, all are big. `speeds` is what kListSpeeds printed.
std::string choose_cores(const std::string& speeds, const std::string& kind);

}  // namespace hone
