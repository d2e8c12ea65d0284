#include "rpc_server/worker.h"

#include "cli/commands/commands.h"

namespace hone::cli {

void add_worker(Command& program) { program.add_command("worker", "", "hone worker").on_run(run_worker); }

}  // namespace hone::cli
