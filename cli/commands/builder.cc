#include "rpc_server/builders/builder.h"

#include "cli/commands/commands.h"
#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/quantities.h"
#include "cli/server_flags.h"
#include "cli/table_flags.h"
#include "rpc_server/client/client.h"
#include "support/subprocess.h"
#include "support/target.h"

namespace hone::cli {
namespace {

struct Flags {
  ServerFlags server;
  std::string name;
  std::optional<int64_t> cores;
  std::string idle;
  std::string memory;
  std::string worker;
  bool allow_unconfined = false;
  std::string log_level = "info";
  TableFlags format;
};

void work(const Flags& flags) {
  start_logging(flags.log_level);
  const Endpoint server = flags.server.endpoint();
  const WorkerOptions workers{flags.worker.empty() ? this_program() : std::filesystem::path(flags.worker),
                              flags.memory.empty() ? 0 : parse_size(flags.memory, "--max-compiler-memory"),
                              !server.authority.empty() && !flags.allow_unconfined};
  run_builder({server, flags.name, flags.cores.value_or(0),
               flags.idle.empty() ? 0 : parse_duration(flags.idle, "--exit-when-idle"), workers},
              wind_down_on_interruption());
}

void list(const Flags& flags) {
  Table table{{"name", "cores", "state", "compiled", "reason"}, {}};
  for (const v1::BuilderStatus& status : Client(flags.server.endpoint()).builders())
    table.rows.push_back({status.name(), int64_t{status.cores()}, status.state(), status.compiled(),
                          or_null(status.reason())});
  flags.format.print(table);
}

}  // namespace

void add_builder(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("builder", "Compile candidates for a server",
                                        "hone builder --server 127.0.0.1:7070");
  flags->server.add_to(command, "The server to work for", true);
  command.add({"--name", "NAME", "This builder's name (default: the host's)"}, flags->name);
  command.add({"--cores", "N", "Candidates to compile at once (default: the usable cores)"}, flags->cores, 1,
              kMaxThreads);
  command.add({"--exit-when-idle", "[30s]", "Leave once the server has had no job for so long"}, flags->idle,
              "30s");
  command.add({"--max-compiler-memory", "SIZE", "For each compile worker (default: the machine's)"},
              flags->memory);
  command.add({"--worker", "PROGRAM", "Compile with `PROGRAM worker`, a wrapper of hone"}, flags->worker);
  command.add_flag("--allow-unconfined", "Work even where the kernel cannot confine the compiler",
                   flags->allow_unconfined);
  add_log_level(command, flags->log_level);
  command.on_run([flags] { work(*flags); });

  Command listing =
      program.add_command("builders", "List a server's builders", "hone builders --server 127.0.0.1:7070");
  flags->server.add_to(listing, "The server", true);
  flags->format.add_to(listing);
  listing.on_run([flags] { list(*flags); });
}

}  // namespace hone::cli
