#include "device_agent/cores.h"

#include <algorithm>
#include <regex>

#include "runtime/cores.h"
#include "support/error.h"
#include "support/text.h"

namespace hone {

std::string choose_cores(const std::string& speeds, const std::string& kind) {
  const std::regex form(R"(cpu(\d{1,3})/(.*):(\d{1,9})\s*)");
  std::vector<HoneCore> cores;
  std::smatch parts;
  for (const std::string& line : split(speeds, "\n")) {
    if (!std::regex_match(line, parts, form)) continue;
    const size_t core = std::stoul(parts[1]);
    cores.resize(std::max(cores.size(), core + 1));
    (parts[2] == "cpu_capacity" ? cores[core].capacity : cores[core].kilohertz) = std::stoll(parts[3]);
  }
  if (std::ranges::count(cores, 0, &HoneCore::kilohertz) == std::ssize(cores))
    throw bad_input("the device does not give its cores' speeds, so it has no big or little ones");
  std::string chosen;
  for (int64_t core = 0; core < std::ssize(cores); ++core)
    chosen += hone_is_core_of_kind(cores.data(), std::ssize(cores), core,
                                   kind == "little" ? HONE_LITTLE_CORES : HONE_BIG_CORES)
                  ? '1'
                  : '0';
  if (chosen.find('1') == std::string::npos)
    throw bad_input("--cores little: all the device's cores are of one kind");
  return chosen;
}

}  // namespace hone
