// What a server or an agent says about its work, on stderr.
#pragma once

#include <string>

#include "cli/command.h"

namespace hone::cli {

void add_log_level(Command& command, std::string& level);

// An unknown level is bad input.
void start_logging(const std::string& level);

// The lines of another hone program's stderr that it logged as errors, or an empty text if there are none.
std::string logged_errors(const std::string& text);

}  // namespace hone::cli
