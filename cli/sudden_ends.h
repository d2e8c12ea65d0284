// Gives a message and an exit status to the ends that would otherwise be a bare SIGABRT.
#pragma once

#include <functional>
#include <string>

namespace hone::cli {

// For an exception that nothing can catch, as in a destructor, on another thread or inside LLVM. `report`
// tells of the current exception, and gives the exit status.
void report_on_termination(std::function<int()> report);

// For a library that aborts when it is refused memory, as gRPC does. Each text goes to its stream as it is.
void report_on_abort_for_memory(std::string for_stderr, std::string for_stdout);

}  // namespace hone::cli
