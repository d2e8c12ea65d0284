// The log as users read it.
#include "db/connection.h"
#include "db/log.h"

namespace hone::db {

// On a connection of its own, so that a slow query holds up no job.
Table Log::query(const std::string& sql, const QueryLimits& limits) const {
  if (connection_->file().empty()) return connection_->run_untrusted(sql, limits.rows, limits.seconds);
  return Connection(connection_->file(), false).run_untrusted(sql, limits.rows, limits.seconds);
}

}  // namespace hone::db
