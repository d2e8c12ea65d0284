// The commands of `simulated-farm`: stand-ins for a farm's slow parts, with the flaws that tests ask for.
#pragma once

#include "cli/command.h"

namespace hone {

void add_simulated_agents(cli::Command& program);
void add_simulated_worker(cli::Command& program);

}  // namespace hone
