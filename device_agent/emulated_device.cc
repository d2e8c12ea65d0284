// A processor that qemu emulates. Its costs are instruction or packet counts, which are deterministic.
#include <algorithm>

#include "device_agent/devices.h"
#include "device_agent/orders.h"
#include "device_agent/probe/emulator.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/machine_lock.h"

namespace hone {
namespace {

constexpr size_t kMostRemembered = 100'000;

Target target_of(const DeviceOptions& options) {
  if (options.target.empty())
    throw bad_input("--emulate needs a --target, such as hexagon-v66 or aarch64-android+dotprod");
  if (!options.cores.empty())
    throw bad_input("--cores does not go with --emulate, whose processor has one kind of core");
  const Target target = parse_target(options.target);
  if (target.is_gpu()) throw bad_input(kGpuHasNoCosts);
  return target;
}

LocalRunner runner_in(const Emulator& emulator, const DeviceOptions& options) {
  const std::filesystem::path program = sibling_program("hone-runner");
  const runner::Confinement confinement{options.memory_bytes.value_or(usable_memory()), emulator.folder(),
                                        static_cast<uint8_t>(options.allow_unconfined), emulator.command()};
  return LocalRunner(program, {.probe = confined_command(program, confinement)});
}

class EmulatedDevice : public Device {
 public:
  explicit EmulatedDevice(const DeviceOptions& options)
      : target_(target_of(options)),
        key_(options.key.empty() ? std::string(kEmulatedKey) + target_.name : options.key),
        emulator_(target_),
        runner_(runner_in(emulator_, options)) {
    emulator_.require_counts();
  }

  void describe(v1::Hello& hello) const override {
    v1::DeviceDescription& device = *hello.mutable_device();
    device.set_key(key_);
    device.set_target(target_.name);
    device.set_hardware(emulator_.hardware());
    device.set_cores(1);
    device.set_unit(emulator_.unit());
  }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    // Counting needs no idle machine, but the emulator must not disturb another agent's timings.
    const MachineLock busy(Activity::compiling, rest);
    const runner::Request request = request_for(order, folder);
    return to_message(order.libraries().empty() && !order.self_test() ? count_once(request)
                                                                      : runner_.measure(request));
  }

 private:
  // Caches each candidate's count: the search resends its best candidates as baselines in every request.
  LocalRunner::Answer count_once(const runner::Request& request) {
    if (counts_.size() > kMostRemembered) counts_.clear();
    const std::string setting = sha256(request.workload) + std::to_string(request.threads);
    const auto key_of = [&](const runner::Entry& entry) {
      return sha256(setting + std::get<runner::Candidate>(entry).object);
    };
    runner::Request unknown = request;
    std::erase_if(unknown.entries,
                  [&](const runner::Entry& entry) { return counts_.contains(key_of(entry)); });
    LocalRunner::Answer answer = unknown.entries.empty() ? runner::Results() : runner_.measure(unknown);
    if (std::holds_alternative<runner::Refusal>(answer)) return answer;

    runner::Results all;
    auto next = std::get<runner::Results>(answer).verdicts.begin();
    for (const runner::Entry& entry : request.entries) {
      const auto known = counts_.find(key_of(entry));
      all.verdicts.push_back(known != counts_.end() ? Verdict{.cost = known->second} : *next++);
    }
    for (size_t i = 0; i < all.verdicts.size(); ++i) {
      if (all.verdicts[i].status == TrialStatus::ok)
        counts_[key_of(request.entries[i])] = all.verdicts[i].cost;
    }
    return all;
  }

  Target target_;
  std::string key_;
  Emulator emulator_;
  LocalRunner runner_;
  std::map<std::string, double> counts_;
};

}  // namespace

std::unique_ptr<Device> make_emulated_device(const DeviceOptions& options) {
  return std::make_unique<EmulatedDevice>(options);
}

}  // namespace hone
