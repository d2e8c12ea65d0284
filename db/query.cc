// Runs users' read-only SQL on the log.
#include <set>

#include "db/connection.h"
#include "db/log.h"

namespace hone::db {
namespace {

// Column names become JSON keys, so they must be unique. A second `id` becomes `id:1`, as in SQLite's views.
void tell_apart(std::vector<std::string>& columns) {
  std::set<std::string> taken(columns.begin(), columns.end());
  std::set<std::string> seen;
  for (std::string& column : columns) {
    if (seen.insert(column).second) continue;
    const std::string stem = column + ":";
    for (int number = 1; !taken.insert(column).second; ++number) column = stem + std::to_string(number);
  }
}

}  // namespace

void Log::read_apart(const std::function<void(Connection&)>& read) const {
  if (connection_->file().empty()) return read(*connection_);
  Connection apart(connection_->file(), false);
  read(apart);
}

Table Log::query(const std::string& sql, const QueryLimits& limits) const {
  Table table;
  read_apart([&](Connection& reader) { table = reader.run_untrusted(sql, limits); });
  tell_apart(table.columns);
  return table;
}

}  // namespace hone::db
