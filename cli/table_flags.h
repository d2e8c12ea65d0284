// --json and --csv, for a command that prints a list.
#pragma once

#include "cli/command.h"
#include "cli/output.h"

namespace hone::cli {

struct TableFlags {
  bool json = false;
  bool csv = false;

  void add_to(Command& command);
  // Then the table should have every column, and values in the place of words.
  bool is_for_programs() const { return json || csv; }
  void print(const Table& table) const;
};

}  // namespace hone::cli
