#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/quantities.h"
#include "cli/server_flags.h"
#include "device_agent/agent.h"
#include "device_agent/devices.h"
#include "support/error.h"
#include "support/host.h"

namespace hone::cli {
namespace {

struct Flags {
  ServerFlags server;
  std::string name;
  DeviceOptions device;
  std::string phone;
  std::optional<int64_t> gpu;
  bool emulate = false;
  std::string memory;
  std::string idle;
  std::string log_level = "info";
};

std::unique_ptr<Device> device_for(const Flags& flags) {
  const std::string& cores = flags.device.cores;
  if (!cores.empty() && cores != "big" && cores != "little") throw bad_input("--cores takes big or little");
  if (flags.emulate && !flags.phone.empty()) throw bad_input("give --adb or --emulate, not both");
  if (flags.gpu && (flags.emulate || !flags.phone.empty()))
    throw bad_input("--gpu goes with neither --adb nor --emulate");
  if (flags.gpu) return make_gpu_device(static_cast<int>(*flags.gpu), flags.device);
  if (!flags.phone.empty()) return make_phone(flags.phone, flags.device);
  return flags.emulate ? make_emulated_device(flags.device) : make_local_device(flags.device);
}

void work(Flags& flags) {
  start_logging(flags.log_level);
  if (flags.gpu && flags.name.empty()) flags.name = host_name() + "-gpu" + std::to_string(*flags.gpu);
  const AgentOptions options{flags.server.endpoint(), flags.name,
                             flags.idle.empty() ? 0 : parse_duration(flags.idle, "--exit-when-idle")};
  if (!flags.memory.empty()) flags.device.memory_bytes = parse_size(flags.memory, "--max-memory");
  const std::unique_ptr<Device> device = device_for(flags);
  run_agent(options, *device, wind_down_on_interruption());
}

void declare(Command command) {
  const auto flags = std::make_shared<Flags>();
  flags->server.add_to(command, "The server to work for", true);
  command.add({"--name", "NAME", "This agent's name (default: the host's)"}, flags->name);
  command.add({"--key", "KEY", "What interchangeable devices share (default: the processor's model)"},
              flags->device.key);
  command.add({"--target", "T", "What to emulate, a phone's DSP, or less than the processor can run"},
              flags->device.target);
  command.add({"--gpu", "N", "Measure on this GPU, as CUDA numbers them"}, flags->gpu, 0, 1023);
  command.add({"--adb", "SERIAL", "Measure on this attached phone"}, flags->phone);
  command.add({"--cores", "big|little", "Keep to one kind of core (default: all, or a phone's big ones)"},
              flags->device.cores);
  command.add_flag("--emulate", "Count packets or instructions under qemu", flags->emulate);
  command.add({"--exit-when-idle", "[30s]", "Leave once no job has wanted this key for so long"}, flags->idle,
              "30s");
  command.add({"--max-memory", "SIZE", "For the runner (default: the machine's)"}, flags->memory);
  command.add_flag("--allow-unconfined", "Work even where the kernel cannot confine the runner",
                   flags->device.allow_unconfined);
  add_log_level(command, flags->log_level);
  command.on_run([flags] { work(*flags); });
}

}  // namespace
}  // namespace hone::cli

int main(int argc, char** argv) {
  return hone::cli::run_program(
      {"hone-agent", "Checks and times candidates for a hone server.", "hone-agent --server 127.0.0.1:7070"},
      hone::cli::declare, argc, argv);
}
