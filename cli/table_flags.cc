#include "cli/table_flags.h"

#include "support/error.h"

namespace hone::cli {

void TableFlags::add_to(Command& command) {
  command.add_json_flag(json);
  command.add_flag("--csv", "Print comma-separated values", csv);
}

void TableFlags::print(const Table& table) const {
  if (json && csv) throw bad_input("give --json or --csv, not both");
  if (csv) return print_csv(table);
  print_table(table, json);
}

}  // namespace hone::cli
