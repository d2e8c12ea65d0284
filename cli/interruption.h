// Ctrl-C and SIGTERM. They end the program at once, unless a command has asked to wind down by itself; then
// it takes a second one.
#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>

namespace hone::cli {

// Before any thread starts. `report` says that the program was interrupted, and gives its exit status.
void watch_for_interruptions(std::function<int()> report);

std::stop_token wind_down_on_interruption();
bool was_ctrl_c();

// The folder goes if the program ends at once.
void remove_on_interruption(const std::filesystem::path& folder);

// Removes those folders, and exits with the status that `report` gives. No destructor runs.
[[noreturn]] void end_at_once(const std::function<int()>& report);

void without_interruption(const std::function<void()>& action);

}  // namespace hone::cli
