// Gives an error message and an exit status to failures that would otherwise be a bare SIGABRT.
#pragma once

#include <functional>
#include <string>

namespace hone::cli {

// Handles an exception that nothing can catch, as in a destructor, on another thread or inside LLVM. `report`
// prints the current exception, and returns the exit status.
void report_on_termination(std::function<int()> report);

// Handles a library that aborts when an allocation fails, as gRPC does. The texts are written verbatim.
void report_on_abort_for_memory(std::string for_stderr, std::string for_stdout);

}  // namespace hone::cli
