// Handles Ctrl-C and SIGTERM. A signal ends the program at once, unless a command has called
// `wind_down_on_interruption`. Then the first signal only requests a stop, and a second ends the program.
#pragma once

#include <filesystem>
#include <functional>
#include <stop_token>

namespace hone::cli {

// Call this before any thread starts. `report` prints that the program was interrupted, and returns the exit
// status.
void watch_for_interruptions(std::function<int()> report);

std::stop_token wind_down_on_interruption();
bool was_ctrl_c();

// Registers a folder for `end_at_once` to remove.
void remove_on_interruption(const std::filesystem::path& folder);

// Removes the registered folders, and exits with the status that `report` returns. No destructor runs.
[[noreturn]] void end_at_once(const std::function<int()>& report);

void without_interruption(const std::function<void()>& action);

}  // namespace hone::cli
