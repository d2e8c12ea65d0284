// Inside this folder: a name for a process that no later process has, to tell whether a job's server still
// runs.
#pragma once

#include <string>

namespace hone::db {

std::string this_process();
bool is_running(const std::string& process);

}  // namespace hone::db
