#include "cli/interruption.h"
#include "cli/logging.h"
#include "device_agent/agent.h"

int main(int argc, char** argv) {
  using hone::cli::Command;
  hone::AgentOptions options;
  std::string log_level = "info";
  const auto declare = [&](Command command) {
    command.add({"--server", "HOST:PORT", "The server to work for", true}, options.server);
    command.add({"--name", "NAME", "This agent's name (default: the host's)"}, options.name);
    command.add({"--key", "KEY", "What interchangeable devices share (default: the processor's model)"},
                options.key);
    command.add({"--target", "T", "Offer less than this processor can run, such as x86-64-v3"},
                options.target);
    hone::cli::add_log_level(command, log_level);
    command.on_run([&] {
      hone::cli::start_logging(log_level);
      hone::run_agent(options, hone::cli::wind_down_on_interruption());
    });
  };
  return hone::cli::run_program(
      {"hone-agent", "Checks and times candidates on this machine for a hone server.",
       "hone-agent --server 127.0.0.1:7070"},
      declare, argc, argv);
}
