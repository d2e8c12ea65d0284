// Making the log smaller.
#include <cmath>
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/log.h"
#include "db/presence.h"
#include "db/schema.h"
#include "db/slices.h"

namespace hone::db {
namespace {

// The trials that may be deleted. A schedule that has failed keeps all its trials, because the last of them
// decides whether it may ship. ?1 is the minimum age in seconds, ?2 the named jobs, and ?3 the caller, or
// null for an admin.
constexpr const char* kDispensable = R"sql(
FROM trials
WHERE job IN (SELECT id FROM jobs WHERE state NOT IN ('queued', 'running')
    AND (?2 = '[]' OR id IN (SELECT value FROM json_each(?2))) AND (?3 IS NULL OR user = ?3))
  AND (?1 = 0 OR unixepoch(measured_at) <= unixepoch() - ?1)
  AND task || schedule NOT IN (
    SELECT task || schedule FROM winners UNION SELECT task || schedule FROM plan_kernels
    UNION SELECT task || schedule FROM trials WHERE status <> 'ok')
)sql";

// Deletes trials in short transactions, so that running jobs can still write. The trials are chosen without
// the write lock, so one whose schedule wins meanwhile may still be deleted. Its row in `winners` stays.
int64_t prune_in_slices(Connection& connection, const Row& scope) {
  constexpr int64_t kTrialsInStep = 64;
  connection.run_script("CREATE TEMP TABLE chosen(id)");
  connection.run(std::string("INSERT INTO chosen SELECT id") + kDispensable, scope);
  const auto changes = [&] { return whole(connection.run("SELECT changes()")[0][0]); };
  const int64_t chosen = changes();
  int64_t done = 0;
  int64_t count = 0;
  work_in_slices(connection, [&] {
    connection.run(
        "DELETE FROM trials WHERE id IN (SELECT id FROM chosen WHERE rowid > ?1 AND rowid <= ?1 + ?2)",
        {done, kTrialsInStep});
    count += changes();
    return (done += kTrialsInStep) < chosen;
  });
  work_in_slices(connection, [&] { return !connection.run("PRAGMA incremental_vacuum(32)").empty(); });
  return count;
}

}  // namespace

int64_t Log::prune(const Pruning& pruning, const Caller& caller) {
  if (!std::isfinite(pruning.older_than_seconds) || pruning.older_than_seconds < 0)
    throw bad_input("the age of the trials to prune must be above zero");
  const bool is_narrowed = pruning.older_than_seconds > 0 || !pruning.jobs.empty();
  if (is_narrowed && pruning.all) throw bad_input("--all goes with neither --older-than nor --job");
  if (!is_narrowed && !pruning.all && !pruning.dry_run) {
    throw bad_input(
        "say which trials to prune: --older-than 30d, --job ID or --all; --dry-run counts them first");
  }
  for (const std::string& id : pruning.jobs) require_owner(caller, id, require_job(id).user, "prune it");
  const Row scope{pruning.older_than_seconds, nlohmann::json(pruning.jobs).dump(),
                  caller.is_admin ? Cell() : Cell(caller.name)};
  int64_t count = 0;
  if (pruning.dry_run) {
    read_apart([&](Connection& reader) {
      count = whole(reader.run(std::string("SELECT count(*)") + kDispensable, scope)[0][0]);
    });
    return count;
  }
  fail_abandoned_jobs();
  if (presence_->is_anyone_running()) return prune_in_slices(*open(file()).connection_, scope);
  connection_->transaction([&] {
    connection_->run(std::string("DELETE") + kDispensable, scope);
    count = whole(connection_->run("SELECT changes()")[0][0]);
  });
  try {
    if (count > 0)
      connection_->run_script(kShrinkInPlace + std::string("; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"));
  } catch (const Error&) {
    // Shrinking the file needs room for a copy. Without that, later trials fill the freed pages.
  }
  return count;
}

}  // namespace hone::db
