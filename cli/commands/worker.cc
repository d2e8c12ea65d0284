#include "rpc_server/compiling/worker.h"

#include "cli/commands/commands.h"

namespace hone::cli {

void add_worker(Command& program) {
  program.add_command("worker", "", "hone worker").on_run([] { run_worker(compile); });
}

}  // namespace hone::cli
