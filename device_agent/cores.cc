#include "device_agent/cores.h"

#include <algorithm>
#include <map>
#include <regex>

#include "support/error.h"
#include "support/text.h"

namespace hone {

std::string choose_cores(const std::string& speeds, const std::string& kind) {
  const std::regex form(R"(cpu(\d{1,3})/.*:(\d{1,9})\s*)");
  std::map<size_t, int> kilohertz;
  std::smatch parts;
  for (const std::string& line : split(speeds, "\n")) {
    if (std::regex_match(line, parts, form)) kilohertz[std::stoi(parts[1])] = std::stoi(parts[2]);
  }
  if (kilohertz.empty())
    throw bad_input("the device does not give its cores' speeds, so it has no big or little ones");
  const auto [slowest, fastest] =
      std::ranges::minmax_element(kilohertz, {}, [](const auto& core) { return core.second; });
  const bool alike = slowest->second == fastest->second;
  if (alike && kind == "little") throw bad_input("--cores little: all the device's cores are of one kind");
  std::string chosen(kilohertz.rbegin()->first + 1, '0');
  for (const auto& [core, speed] : kilohertz)
    chosen[core] = alike || (speed == slowest->second) == (kind == "little") ? '1' : '0';
  return chosen;
}

}  // namespace hone
