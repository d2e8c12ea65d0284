// The machine that this process runs on.
#pragma once

#include <cstdint>
#include <string>

namespace hone {

struct Host {
  std::string hardware;  // "AMD EPYC 9654 96-Core Processor (family 25, model 17)"
  std::string key;       // "epyc-9654"
  std::string features;  // The flags that affect speed: "avx2 fma avx512f".
  std::string caches;    // Of one core: "L1d 48K, L1i 32K, L2 1024K, L3 32768K".
};

Host describe_host();

// From the text of /proc/cpuinfo.
Host describe_processor(const std::string& cpuinfo);

// How many cores this process's affinity and its control group's quota allow.
int usable_cores();

// In bytes: the machine's memory, or the control group's limit if that is less.
int64_t usable_memory();

std::string host_name();
std::string user_name();  // Satisfies is_plain_word.

// Equal for all processes under one running Linux kernel, even in different containers.
std::string machine_identity();

}  // namespace hone
