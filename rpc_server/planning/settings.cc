#include "rpc_server/planning/settings.h"

#include <algorithm>

#include "compiler/library/compilation.h"
#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace hone {
namespace {

constexpr size_t kMaxNameLength = 200;

bool fits(const Wishes& wishes, const db::Device& device) {
  return wishes.target.empty() || runs_on(parse_target(wishes.target), parse_target(device.target));
}

db::Setting setting_on(const db::Device& device, const Wishes& wishes) {
  if (wishes.threads < 0 || wishes.threads > kMaxThreads)
    throw bad_input("--threads takes 1 to " + std::to_string(kMaxThreads));
  const Target target = parse_target(wishes.target.empty() ? device.target : wishes.target);
  return {device.key, target.name, wishes.threads > 0 && !target.is_gpu() ? wishes.threads : device.cores,
          kCodegenVersion};
}

void check_variants(const std::vector<Target>& targets) {
  for (size_t later = 1; later < targets.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      const Target& one = targets[earlier];
      const Target& other = targets[later];
      const std::string both = "one library cannot be for both " + one.name + " and " + other.name;
      if (one.triple != other.triple) throw bad_input(both + ": their architectures or systems differ");
      if (one.is_gpu() || one.is_hexagon())
        throw bad_input(both +
                        ": it chooses only among processors. Build for the older, which the newer runs too");
      if (cpu_features_of(one) == cpu_features_of(other))
        throw bad_input(both + ": it tells processors apart by their instructions, and those are the same");
    }
  }
}

bool is_identifier_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
         (letter >= '0' && letter <= '9') || letter == '_';
}

}  // namespace

std::string list_of(const std::vector<db::Device>& devices) {
  std::vector<std::string> keys;
  keys.reserve(devices.size());
  for (const db::Device& device : devices) keys.push_back(device.key + " (" + device.target + ")");
  return keys.empty() ? "there are no devices"
                      : "there " + std::string(keys.size() > 1 ? "are " : "is ") + list_in_words(keys, 20);
}

std::vector<db::Device> fitting(const Wishes& wishes, std::vector<db::Device> devices) {
  std::erase_if(devices, [&](const db::Device& device) { return !fits(wishes, device); });
  return devices;
}

db::Setting choose_setting(const Wishes& wishes, const std::vector<db::Device>& devices) {
  if (wishes.device.empty()) {
    const std::vector<db::Device> fit = fitting(wishes, devices);
    if (fit.size() == 1) return setting_on(fit[0], wishes);
    if (!fit.empty()) throw bad_input("choose a device with --device; " + list_of(fit));
    throw bad_input("no device can take this" + (wishes.target.empty() ? "" : " for " + wishes.target) +
                    "; " + list_of(devices));
  }
  const auto device = std::ranges::find(devices, wishes.device, &db::Device::key);
  if (device == devices.end()) {
    std::vector<std::string> keys(devices.size());
    std::ranges::transform(devices, keys.begin(), &db::Device::key);
    throw bad_input("no device has the key '" + wishes.device + "'" + suggestion_for(wishes.device, keys) +
                    "; " + list_of(devices));
  }
  if (!fits(wishes, *device))
    throw bad_input("the device " + device->key + " is " + device->target + ", and cannot run --target " +
                    wishes.target);
  return setting_on(*device, wishes);
}

db::Setting choose_local_setting(const Wishes& wishes, const std::vector<db::Device>& logged) {
  const Host host = describe_host();
  const bool is_logged = std::ranges::count(logged, wishes.device, &db::Device::key) > 0;
  if (!wishes.device.empty() && (is_logged || wishes.device != host.key))
    return choose_setting(wishes, logged);
  const db::Device own{host.key, host.hardware, parse_target("host").name, usable_cores()};
  if (!wishes.device.empty() || fits(wishes, own)) return choose_setting(wishes, {own});
  const Target target = parse_target(wishes.target);
  const bool is_phone = target.is_android() || target.is_hexagon();
  if (fitting(wishes, logged).empty())
    return setting_on({.cores = target.is_gpu() ? target.multiprocessors
                                : is_phone      ? kThreadsOfAPhone
                                                : own.cores},
                      wishes);
  // Ignore emulators of other targets, unless nothing else fits. That leaves real devices, and the emulator
  // that `hone tune` used for this target.
  std::vector<db::Device> likely = logged;
  std::erase_if(likely, [&](const db::Device& device) {
    return device.unit != "ns" && device.target != wishes.target;
  });
  return choose_setting(wishes, fitting(wishes, likely).empty() ? logged : likely);
}

std::vector<db::Setting> choose_variants(const std::vector<Wishes>& wishes, const std::string& job,
                                         const std::function<db::Setting(const Wishes&)>& choose) {
  if (!job.empty() && wishes.size() > 1)
    throw bad_input("--job names the plan for one device, so it takes one --device and one --target");
  std::vector<db::Setting> settings;
  std::vector<Target> targets;
  targets.reserve(wishes.size());
  for (const Wishes& own : wishes) targets.push_back(parse_target(settings.emplace_back(choose(own)).target));
  check_variants(targets);
  return settings;
}

Machine machine_of(const db::Setting& setting) {
  return {parse_target(setting.target), static_cast<int>(setting.threads)};
}

std::string library_name(const std::string& given, const std::filesystem::path& model) {
  std::string name = given.empty() ? model.stem().string() : given;
  std::ranges::replace_if(name, [](char letter) { return !is_identifier_letter(letter); }, '_');
  if (name.empty() || (name[0] >= '0' && name[0] <= '9')) name = "model_" + name;
  name.resize(std::min(name.size(), kMaxNameLength));
  if (!given.empty() && name != given) {
    throw bad_input("--name must be a C identifier of at most " + std::to_string(kMaxNameLength) +
                    " letters, such as " + name);
  }
  return name;
}

}  // namespace hone
