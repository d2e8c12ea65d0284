#include "rpc_server/compiling/worker.h"

#include <iostream>

#include "cli/commands/commands.h"
#include "cli/sudden_ends.h"
#include "support/current_error.h"

namespace hone::cli {

void add_worker(Command& program) {
  program.add_command("worker", "", "hone worker").on_run([] {
    report_on_termination([] {
      std::cout << last_frame(current_error()) << std::flush;
      return static_cast<int>(Fault::failure);
    });
    report_on_abort_for_memory("", last_frame(failure(kOutOfMemory, Shortage::memory_or_time)));
    run_worker(compile);
  });
}

}  // namespace hone::cli
