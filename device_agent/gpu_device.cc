// One of this machine's GPUs. Only the runner holds a CUDA context, so restarting the runner clears a fault.
#include <algorithm>
#include <regex>

#include "device_agent/device_key.h"
#include "device_agent/devices.h"
#include "device_agent/orders.h"
#include "device_agent/probe/gpu.h"
#include "support/machine_lock.h"
#include "support/target.h"

namespace hone {
namespace {

// "NVIDIA GeForce RTX 4090" gives "nvidia-rtx-4090".
std::string key_for(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  name = std::regex_replace(name, std::regex("nvidia|geforce|tesla|[^a-z0-9]"), " ");
  name = std::regex_replace(name, std::regex("^ +| +$"), "");
  return std::string(kGpuKey) + std::regex_replace(name, std::regex(" +"), "-");
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

v1::DeviceDescription describe_gpu(const Gpu& gpu, const DeviceOptions& options) {
  if (!options.cores.empty()) throw bad_input("--cores does not go with --gpu");
  const Target own = gpu.target();
  const Target target = options.target.empty() ? own : parse_target(options.target);
  if (!runs_on(target, own))
    throw bad_input("the " + gpu.name() + " is " + own.name + ", and cannot run " + target.name);
  if (const int needed = cuda_version_for(target); gpu.driver_version() < needed) {
    throw bad_input("NVIDIA's driver is too old: it is for CUDA " + version_text(gpu.driver_version()) +
                    ", and " + target.name + " needs " + version_text(needed));
  }
  v1::DeviceDescription device;
  device.set_key(device_key(options, key_for(gpu.name()), target, own));
  device.set_target(target.name);
  device.set_hardware(gpu.name());
  device.set_features("sm_" + std::to_string(gpu.capability()));
  device.set_caches("L2 " + std::to_string(gpu.attribute(HONE_CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) >> 10) +
                    "K");
  device.set_cores(gpu.attribute(HONE_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
  device.set_unit("ns");
  return device;
}

class GpuDevice : public Device {
 public:
  GpuDevice(const Gpu& gpu, int ordinal, const DeviceOptions& options)
      : description_(describe_gpu(gpu, options)),
        identity_("gpu-" + gpu.uuid()),
        confinement_{.optional = static_cast<uint8_t>(options.allow_unconfined), .gpu = ordinal} {}

  void describe(v1::Hello& hello) const override { *hello.mutable_device() = description_; }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    const runner::Request request = request_for(order, folder);
    if (order.libraries().empty())
      return to_message(
          measure_steadily(request, drift_, rest, [&] { return measure_alone(request, rest); }));

    // A GPU in exclusive mode allows only one context at a time, so the candidates' runner ends first.
    end_runner();
    const MachineLock alone(identity_, rest);
    return to_message(make_runner(confinement_, folder).measure(request));
  }

 private:
  // The next request starts a fresh runner.
  void end_runner() { runner_ = make_runner(confinement_); }

  LocalRunner::Answer measure_alone(const runner::Request& request, const Rest& rest) {
    const MachineLock alone(identity_, rest);
    LocalRunner::Answer answer = runner_.measure(request);
    if (!std::holds_alternative<runner::Refusal>(answer)) return answer;
    // Retry once in a fresh runner, which holds no memory for earlier tasks and creates its context anew.
    end_runner();
    return runner_.measure(request);
  }

  v1::DeviceDescription description_;
  std::string identity_;
  runner::Confinement confinement_;
  LocalRunner runner_ = make_runner(confinement_);
  DriftWatch drift_;
};

}  // namespace

std::unique_ptr<Device> make_gpu_device(int ordinal, const DeviceOptions& options) {
  try {
    return std::make_unique<GpuDevice>(Gpu(ordinal), ordinal, options);
  } catch (const Error& error) {
    throw error.within("timing CUDA code needs a GPU");
  }
}

}  // namespace hone
