#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/quantities.h"
#include "cli/server_flags.h"
#include "device_agent/agent.h"
#include "device_agent/local_device.h"

namespace hone::cli {
namespace {

struct Flags {
  ServerFlags server;
  std::string name;
  LocalDeviceOptions device;
  std::string memory;
  std::string idle;
  std::string log_level = "info";
};

void work(Flags& flags) {
  start_logging(flags.log_level);
  const AgentOptions options{flags.server.endpoint(), flags.name,
                             flags.idle.empty() ? 0 : parse_duration(flags.idle, "--exit-when-idle")};
  if (!flags.memory.empty()) flags.device.memory_bytes = parse_size(flags.memory, "--max-memory");
  run_agent(options, *make_local_device(flags.device), wind_down_on_interruption());
}

void declare(Command command) {
  const auto flags = std::make_shared<Flags>();
  flags->server.add_to(command, "The server to work for", true);
  command.add({"--name", "NAME", "This agent's name (default: the host's)"}, flags->name);
  command.add({"--key", "KEY", "What interchangeable devices share (default: the processor's model)"},
              flags->device.key);
  command.add({"--target", "T", "Offer less than this processor can run, such as x86-64-v3"},
              flags->device.target);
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
      {"hone-agent", "Checks and times candidates on this machine for a hone server.",
       "hone-agent --server 127.0.0.1:7070"},
      hone::cli::declare, argc, argv);
}
