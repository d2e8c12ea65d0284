#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "rpc_server/client.h"

namespace hone::cli {
namespace {

struct Flags {
  LogFlags log;
  bool json = false;
};

void list_devices(const Flags& flags) {
  Table table{{"name", "key", "target", "cores", "state", "hardware"}, {}};
  if (flags.log.is_remote()) {
    for (const v1::DeviceStatus& status : Client(flags.log.server).devices()) {
      const v1::DeviceDescription& device = status.device();
      if (status.name().empty()) continue;
      table.rows.push_back({status.name(), device.key(), device.target(), int64_t{device.cores()},
                            status.state(), device.hardware()});
    }
  } else {
    for (const db::Device& device : flags.log.open_for_reading().devices()) {
      table.rows.push_back({{}, device.key, device.target, device.cores, "offline", device.description});
    }
  }
  print_table(table, flags.json);
}

}  // namespace

void add_devices(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("devices", "List a server's agents, or the devices in a log",
                                        "hone devices --server 127.0.0.1:7070");
  flags->log.add_to(command);
  command.add_json_flag(flags->json);
  command.on_run([flags] { list_devices(*flags); });
}

}  // namespace hone::cli
