#include <semaphore>

#include "cli/commands/commands.h"
#include "cli/interruption.h"
#include "cli/local_farm.h"
#include "cli/logging.h"
#include "cli/output.h"

namespace hone::cli {
namespace {

struct Flags {
  std::string listen = "127.0.0.1:7070";
  std::string db = "hone.db";
  std::string log_level = "info";
};

void serve(const Flags& flags) {
  start_logging(flags.log_level);
  std::binary_semaphore stopped(0);
  const std::stop_callback on_stop(wind_down_on_interruption(), [&] { stopped.release(); });
  const Server server({flags.listen, flags.db, flags.db + ".store", worker_command()});
  print_note("listening on " + server.address());
  stopped.acquire();
}

}  // namespace

void add_serve(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("serve", "Run jobs for users, on the agents that dial in",
                                        "hone serve --listen 127.0.0.1:7070 --db farm.db");
  command.add({"--listen", "HOST:PORT", "Port 0 takes a free one (default: 127.0.0.1:7070)"}, flags->listen);
  command.add({"--db", "FILE", "The log; models and libraries go in FILE.store (default: hone.db)"},
              flags->db);
  add_log_level(command, flags->log_level);
  command.on_run([flags] { serve(*flags); });
}

}  // namespace hone::cli
