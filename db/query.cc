// The log as users read it.
#include "db/connection.h"
#include "db/log.h"

namespace hone::db {

void Log::read_apart(const std::function<void(Connection&)>& read) const {
  if (connection_->file().empty()) return read(*connection_);
  Connection apart(connection_->file(), false);
  read(apart);
}

Table Log::query(const std::string& sql, const QueryLimits& limits) const {
  Table table;
  read_apart([&](Connection& reader) { table = reader.run_untrusted(sql, limits); });
  return table;
}

}  // namespace hone::db
