#include "support/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <regex>

#include "support/control_groups.h"
#include "support/files.h"
#include "support/text.h"

namespace hone {
namespace {

std::string field(const std::string& cpuinfo, const std::string& name) {
  for (const std::string& line : split(cpuinfo, "\n")) {
    const size_t colon = line.find(": ");
    if (line.starts_with(name + "\t") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

std::string describe_caches() {
  std::string caches;
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index) + "/";
    std::string level;
    std::string type;
    std::string size;
    if (!(std::ifstream(folder + "level") >> level && std::ifstream(folder + "type") >> type &&
          std::ifstream(folder + "size") >> size))
      return caches;
    const char* letter = type == "Data" ? "d" : type == "Instruction" ? "i" : "";
    caches += (index == 0 ? "L" : ", L") + level + letter + " " + size;
  }
}

// On Arm, /proc/cpuinfo has no model name, only each core's implementer and part numbers.
Host describe_arm(const std::string& cpuinfo) {
  std::string key = "arm-" + field(cpuinfo, "CPU implementer");
  for (const std::string& core : split(cpuinfo, "\n\n")) {
    const std::string part = field(core, "CPU part");
    if (part != "unknown" && key.find("-" + part) == std::string::npos) key += "-" + part;
  }
  key = std::regex_replace(key, std::regex("0x"), "");
  std::string features;
  for (const std::string& flag : split(field(cpuinfo, "Features"), " ")) {
    if (flag.starts_with("asimd") || flag == "i8mm" || flag == "bf16")
      features += (features.empty() ? "" : " ") + flag;
  }
  return {key, key, features};
}

}  // namespace

Host describe_processor(const std::string& cpuinfo) {
  if (field(cpuinfo, "CPU part") != "unknown") return describe_arm(cpuinfo);
  const auto replace = [](const std::string& text, const char* pattern, const char* with) {
    return std::regex_replace(text, std::regex(pattern), with);
  };
  const std::string brand = replace(field(cpuinfo, "model name"), "^ +| +$", "");
  const std::string family = field(cpuinfo, "cpu family");
  const std::string model = field(cpuinfo, "model");

  std::string key = brand;
  std::ranges::transform(key, key.begin(), [](unsigned char letter) { return std::tolower(letter); });
  key = replace(key, R"(\((r|tm)\)|@.*| w/.*| with .*|\d+-cores?|\d+th gen|\b(amd|intel|cpu|processor)\b)",
                " ");
  key = replace(replace(key, "[^a-z0-9]+", "-"), "^-|-$", "");
  // A virtual machine often hides the processor's model number.
  if (key.find_first_of("0123456789") == std::string::npos) key += "-f" + family + "m" + model;
  std::string features;
  for (const std::string& flag : split(field(cpuinfo, "flags"), " ")) {
    if (flag.starts_with("avx") || flag.starts_with("amx") || flag == "fma" || flag == "f16c")
      features += (features.empty() ? "" : " ") + flag;
  }
  return {brand + " (family " + family + ", model " + model + ")", key, features};
}

Host describe_host() {
  Host host = describe_processor(read_file("/proc/cpuinfo"));
  host.caches = describe_caches();
  return host;
}

int usable_cores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return static_cast<int>(std::clamp<int64_t>(control_group_limits().cores, 1, std::max(cores, 1)));
}

int64_t usable_memory() {
  const int64_t installed = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(installed, control_group_limits().memory_bytes);
}

std::string user_name() {
  const char* name = secure_getenv("USER");
  return name != nullptr && is_plain_word(name) ? name : "uid-" + std::to_string(getuid());
}

std::string machine_identity() {
  std::string boot;
  return std::ifstream("/proc/sys/kernel/random/boot_id") >> boot ? boot : host_name();
}

std::string host_name() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "unnamed";
}

}  // namespace hone
