// What a server or an agent says about its work, on stderr.
#pragma once

#include <string>

#include "cli/command.h"

namespace hone::cli {

void add_log_level(Command& command, std::string& level);

// An unknown level is bad input.
void start_logging(const std::string& level);

}  // namespace hone::cli
