#include "device_agent/local_device.h"

#include "device_agent/drift.h"
#include "device_agent/local_runner.h"
#include "proto/conversions.h"
#include "proto/file_chunks.h"
#include "support/error.h"
#include "support/host.h"
#include "support/target.h"

namespace hone {
namespace {

v1::DeviceDescription describe_processor(const LocalDeviceOptions& options) {
  const Target own = parse_target("host");
  const Target target = options.target.empty() ? own : parse_target(options.target);
  if (!runs_on(target, own))
    throw bad_input("this processor is " + own.name + ", and cannot run " + target.name);
  const Host host = describe_host();
  v1::DeviceDescription device;
  device.set_key(!options.key.empty()      ? options.key
                 : target.name == own.name ? host.key
                                           : host.key + "-" + target.name);
  device.set_target(target.name);
  device.set_hardware(host.hardware);
  device.set_features(host.features);
  device.set_caches(host.caches);
  device.set_cores(usable_cores());
  device.set_unit("ns");
  return device;
}

v1::Measured to_message(const LocalRunner::Answer& answer) {
  v1::Measured measured;
  if (const auto* refusal = std::get_if<runner::Refusal>(&answer)) {
    measured.set_refusal(refusal->reason);
  } else {
    for (const Verdict& verdict : std::get<runner::Results>(answer).verdicts)
      *measured.add_verdicts() = hone::to_message(verdict);
  }
  return measured;
}

class LocalDevice : public Device {
 public:
  explicit LocalDevice(const LocalDeviceOptions& options)
      : description_(describe_processor(options)),
        confinement_{.memory_bytes = options.memory_bytes.value_or(usable_memory()),
                     .optional = static_cast<uint8_t>(options.allow_unconfined)} {}

  void describe(v1::Hello& hello) const override {
    *hello.mutable_device() = description_;
    hello.set_machine(machine_identity());
  }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    runner::Request request{order.workload(), order.threads(),
                            order.run_off() ? Effort::run_off : Effort::quick};
    for (const std::string& object : order.candidates())
      request.entries.emplace_back(runner::Candidate{object});
    if (order.libraries().empty()) return to_message(measure_steadily(request, rest));

    // A sandbox cannot be widened, so libraries get a runner of their own that may read them.
    for (const v1::LibraryFile& library : order.libraries())
      request.entries.emplace_back(runner::Library{folder / plain_file_name(library.file()), library.name()});
    runner::Confinement confinement = confinement_;
    confinement.folder = folder;
    return to_message(LocalRunner(program_, confinement).measure(request));
  }

 private:
  LocalRunner::Answer measure_steadily(const runner::Request& request, const Rest& rest) {
    while (true) {
      const auto start = std::chrono::steady_clock::now();
      LocalRunner::Answer answer = runner_.measure(request);
      const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
      const auto* results = std::get_if<runner::Results>(&answer);
      const auto pause = results != nullptr ? drift_.judge(request, *results, taken.count()) : std::nullopt;
      if (!pause) return answer;
      rest(pause->seconds, pause->reason);
    }
  }

  v1::DeviceDescription description_;
  runner::Confinement confinement_;
  std::filesystem::path program_ = sibling_program("hone-runner");
  LocalRunner runner_{program_, confinement_};
  DriftWatch drift_;
};

}  // namespace

std::unique_ptr<Device> make_local_device(const LocalDeviceOptions& options) {
  return std::make_unique<LocalDevice>(options);
}

}  // namespace hone
