// A task as text, so that a process that lacks the model can compile its candidates.
#pragma once

#include <string>

#include "compiler/tasks/task.h"

namespace hone {

std::string write_task(Task task);

// The text must come from this version of hone. One that is damaged or cut short is bad input.
Task read_task(const std::string& text);

}  // namespace hone
