// The machine that this process runs on.
#pragma once

#include <string>

namespace hone {

struct Host {
  std::string hardware;  // "AMD EPYC 9654 96-Core Processor (family 25, model 17)"
  std::string key;       // "epyc-9654"
};

Host describe_host();

// From the text of /proc/cpuinfo.
Host describe_processor(const std::string& cpuinfo);

// Those that this process's affinity and its control group's quota allow.
int usable_cores();

std::string host_name();

}  // namespace hone
