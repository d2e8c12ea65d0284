// Making the log smaller.
#include "db/connection.h"
#include "db/log.h"

namespace hone::db {
namespace {

// A schedule that failed keeps all its trials, because the last of them says whether it may ship.
constexpr const char* kDispensable = R"sql(
FROM trials
WHERE job IN (SELECT id FROM jobs WHERE state NOT IN ('queued', 'running'))
  AND unixepoch(measured_at) <= unixepoch() - ?
  AND task || schedule NOT IN (
    SELECT task || schedule FROM winners UNION SELECT task || schedule FROM plan_kernels
    UNION SELECT task || schedule FROM trials WHERE status <> 'ok')
)sql";

}  // namespace

int64_t Log::prune(const Pruning& pruning) {
  const Row age{pruning.older_than_seconds};
  if (pruning.dry_run)
    return whole(connection_->run(std::string("SELECT count(*)") + kDispensable, age)[0][0]);
  fail_abandoned_jobs();
  int64_t count = 0;
  connection_->transaction([&] {
    connection_->run(std::string("DELETE") + kDispensable, age);
    count = whole(connection_->run("SELECT changes()")[0][0]);
  });
  try {
    if (count > 0) connection_->run_script("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
  } catch (const Error&) {
    // Shrinking the file needs room for a copy. Without that, later trials fill the freed pages.
  }
  return count;
}

}  // namespace hone::db
