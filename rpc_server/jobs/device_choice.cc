#include "rpc_server/jobs/device_choice.h"

#include <algorithm>

#include "support/text.h"

namespace hone {
namespace {

std::string quarantines_in(const Farm& farm) {
  std::vector<std::string> agents;
  for (const v1::DeviceStatus& status : farm.devices.statuses()) {
    if (status.state() == "quarantined") agents.push_back(status.name() + " (" + status.reason() + ")");
  }
  return agents.empty() ? "" : "; in quarantine: " + list_in_words(agents, 3);
}

}  // namespace

Wishes wishes_of(const v1::ModelRequest& model) { return {model.device(), model.target(), model.threads()}; }

std::optional<db::Setting> choose_on_farm(const Farm& farm, const Wishes& wishes, bool may_wait) {
  const std::set<std::string> usable = farm.devices.usable_keys();
  const std::vector<db::Device> known = farm.log.devices();
  std::vector<db::Device> connected = known;
  std::erase_if(connected, [&](const db::Device& device) { return !usable.contains(device.key); });

  if (may_wait && (wishes.device.empty() ? fitting(wishes, connected).empty() : known.empty())) return {};
  if (may_wait && !wishes.device.empty()) return choose_setting(wishes, known);
  try {
    if (!usable.contains(wishes.device) && std::ranges::count(known, wishes.device, &db::Device::key) > 0) {
      throw bad_input("no device with the key " + wishes.device + " is connected (--wait waits for one); " +
                      list_of(connected));
    }
    return choose_setting(wishes, connected);
  } catch (const Error& error) {
    throw Error(error.fault(), error.what() + quarantines_in(farm));
  }
}

}  // namespace hone
