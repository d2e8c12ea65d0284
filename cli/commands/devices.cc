#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/table_flags.h"
#include "rpc_server/client/client.h"
#include "rpc_server/device_messages.h"

namespace hone::cli {
namespace {

struct Flags {
  LogFlags log;
  bool all = false;
  TableFlags format;
};

std::vector<v1::DeviceStatus> statuses_of(const Flags& flags) {
  std::vector<v1::DeviceStatus> statuses;
  if (flags.log.is_remote()) {
    statuses = Client(flags.log.server.endpoint()).devices();
    std::erase_if(statuses,
                  [&](const v1::DeviceStatus& status) { return status.name().empty() && !flags.all; });
  } else {
    for (const db::Device& device : flags.log.open_for_reading().devices())
      statuses.push_back(offline_status(device));
  }
  return statuses;
}

void list_devices(const Flags& flags) {
  Table table{{"name", "key", "target", "cores", "state", "job", "hardware", "reason"}, {}};
  if (flags.format.is_for_programs())
    table.columns.insert(table.columns.end(), {"features", "caches", "accelerator"});
  for (const v1::DeviceStatus& status : statuses_of(flags)) {
    const v1::DeviceDescription& device = status.device();
    table.rows.push_back({or_null(status.name()), device.key(), device.target(), int64_t{device.cores()},
                          status.state(), or_null(status.job()), device.hardware(), or_null(status.reason()),
                          device.features(), device.caches(), or_null(device.accelerator())});
    table.rows.back().resize(table.columns.size());
  }
  flags.format.print(table);
}

}  // namespace

void add_devices(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("devices", "List a server's agents, or the devices in a log",
                                        "hone devices --server 127.0.0.1:7070");
  command.add_flag("--all", "Also the keys in the server's log that have no agent now", flags->all);
  flags->log.add_to(command);
  flags->format.add_to(command);
  command.on_run([flags] { list_devices(*flags); });
}

}  // namespace hone::cli
