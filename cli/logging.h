// The diagnostic messages of a server or an agent, on stderr.
#pragma once

#include <string>

#include "cli/command.h"

namespace hone::cli {

void add_log_level(Command& command, std::string& level);

// An unknown level is bad input.
void start_logging(const std::string& level);

// Extracts the error-level lines from another hone program's stderr. Empty if there are none.
std::string logged_errors(const std::string& text);

}  // namespace hone::cli
