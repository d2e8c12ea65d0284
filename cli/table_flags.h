// --json and --csv, for a command that prints a list.
#pragma once

#include "cli/command.h"
#include "cli/output.h"

namespace hone::cli {

struct TableFlags {
  bool json = false;
  bool csv = false;

  void add_to(Command& command);
  // If so, the table should have every column, and raw values instead of formatted text.
  bool is_for_programs() const { return json || csv; }
  void print(const Table& table) const;
};

}  // namespace hone::cli
