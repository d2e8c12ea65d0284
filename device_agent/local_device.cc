// The processor that the agent itself runs on.
#include <sched.h>

#include "device_agent/cores.h"
#include "device_agent/device_key.h"
#include "device_agent/devices.h"
#include "device_agent/orders.h"
#include "support/host.h"
#include "support/machine_lock.h"
#include "support/target.h"

namespace hone {
namespace {

void keep_to_cores(const std::string& kind) {
  const std::string chosen = choose_cores(run_program({"sh", "-c", kListSpeeds}).output, kind);
  cpu_set_t cores;
  sched_getaffinity(0, sizeof(cores), &cores);
  for (size_t core = 0; core < CPU_SETSIZE; ++core) {
    if (core >= chosen.size() || chosen[core] == '0') CPU_CLR(core, &cores);
  }
  if (sched_setaffinity(0, sizeof(cores), &cores) != 0)
    throw bad_input("--cores " + kind + ": this process may use none of them");
}

v1::DeviceDescription describe_processor(const DeviceOptions& options) {
  const Target own = parse_target("host");
  const Target target = options.target.empty() ? own : parse_target(options.target);
  // The cross-built agent runs Android's libraries on its own C library.
  Target system = own;
  if (target.is_android() && own.architecture == Architecture::aarch64) system.triple = target.triple;
  if (!runs_on(target, system)) {
    throw bad_input("this processor is " + own.name + ", and cannot run " + target.name +
                    (target.architecture == Architecture::x86_64 ? ""
                     : target.is_gpu() ? "; add --gpu N"
                                       : "; add --adb SERIAL for a phone, or --emulate"));
  }
  if (!options.cores.empty()) keep_to_cores(options.cores);
  const Host host = describe_host();
  const std::string stem = host.key + (options.cores.empty() ? "" : "-" + options.cores);
  v1::DeviceDescription device;
  device.set_key(device_key(options, stem, target, own));
  device.set_target(target.name);
  device.set_hardware(host.hardware + (options.cores.empty() ? "" : ", " + options.cores + " cores"));
  device.set_features(host.features);
  device.set_caches(host.caches);
  device.set_cores(usable_cores());
  device.set_unit("ns");
  return device;
}

LocalRunner::Answer measure_alone(LocalRunner& runner, const runner::Request& request,
                                  const Device::Rest& rest) {
  const MachineLock quiet(Activity::timing, rest);
  return runner.measure(request);
}

class LocalDevice : public Device {
 public:
  explicit LocalDevice(const DeviceOptions& options)
      : description_(describe_processor(options)),
        confinement_{.memory_bytes = options.memory_bytes.value_or(usable_memory()),
                     .optional = static_cast<uint8_t>(options.allow_unconfined)} {}

  void describe(v1::Hello& hello) const override {
    *hello.mutable_device() = description_;
    hello.set_machine(machine_identity());
  }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    const runner::Request request = request_for(order, folder);
    if (order.libraries().empty())
      return to_message(
          measure_steadily(request, drift_, rest, [&] { return measure_alone(runner_, request, rest); }));

    LocalRunner own = make_runner(confinement_, folder);
    return to_message(measure_alone(own, request, rest));
  }

 private:
  v1::DeviceDescription description_;
  runner::Confinement confinement_;
  LocalRunner runner_ = make_runner(confinement_);
  DriftWatch drift_;
};

}  // namespace

std::unique_ptr<Device> make_local_device(const DeviceOptions& options) {
  return std::make_unique<LocalDevice>(options);
}

}  // namespace hone
