// The machine that this process runs on.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

struct Host {
  std::string hardware;  // "AMD EPYC 9654 96-Core Processor (family 25, model 17)"
  std::string key;       // "epyc-9654"
  std::string features;  // Those that bear on speed: "avx2 fma avx512f".
  std::string caches;    // Of one core: "L1d 48K, L1i 32K, L2 1024K, L3 32768K".
};

Host describe_host();

// From the text of /proc/cpuinfo.
Host describe_processor(const std::string& cpuinfo);

// Those that this process's affinity and its control group's quota allow.
int usable_cores();

// In bytes: the machine's, or its control group's limit if that is less.
int64_t usable_memory();

std::string host_name();
std::string user_name();  // A plain word.

// Equal for the processes that one running kernel schedules.
std::string machine_identity();

}  // namespace hone
