#include "db/import_rights.h"

namespace hone::db {
namespace {

// Each query gives the id and user of the jobs (`other`) that an imported line affects. ?1 is the id of the
// line's job or trial, and ?3 is its task.
constexpr const char* kSameJob = "SELECT id, user FROM jobs other WHERE id = ?1";

// The job that holds the task's current winner.
constexpr const char* kHolderOfTask = R"sql(
SELECT other.id, other.user
FROM jobs own JOIN winners w USING(device, target, threads, codegen_version) JOIN jobs other ON other.id = w.job
WHERE own.id = ?1 AND w.task = ?3)sql";

// The job whose plan builds have used until now, unless it is still newer than the imported job.
constexpr const char* kReplacedPlan = R"sql(
SELECT id, user FROM (
  SELECT other.id, other.user, other.ended_at, own.ended_at AS own_end
  FROM jobs own JOIN jobs other USING(model_hash, options, device, target, threads, codegen_version, state)
  WHERE own.id = ?1 AND other.id <> ?1 AND state = 'done'
  ORDER BY other.ended_at DESC, other.rowid DESC LIMIT 1) other
WHERE (ended_at > coalesce(own_end, '') AND ended_at <= strftime('%Y-%m-%dT%H:%M:%fZ')) IS NOT true)sql";

// The jobs whose plan or winner an imported failed trial would stop from shipping.
constexpr const char* kContradicted = R"sql(
SELECT other.id, other.user
FROM trials r JOIN jobs own ON own.id = r.job JOIN jobs other USING(target, threads, codegen_version)
WHERE r.id = ?1 AND r.status <> 'ok' AND (own.device = other.device OR r.status = 'wrong_result') AND (
  EXISTS (SELECT 1 FROM plan_kernels WHERE (job, task, schedule) = (other.id, r.task, r.schedule)) OR
  EXISTS (SELECT 1 FROM winners WHERE (job, task, schedule) = (other.id, r.task, r.schedule))))sql";

// The jobs that logged a wrong result which an imported passing trial would clear.
constexpr const char* kCleared = R"sql(
SELECT other.id, other.user
FROM trials r JOIN trials f USING(task, schedule) JOIN jobs other ON other.id = f.job JOIN jobs own ON own.id = r.job
WHERE r.id = ?1 AND r.status = 'ok' AND f.status <> 'ok' AND f.status = 'wrong_result' AND r.measured_at >= f.measured_at
  AND (own.target, own.threads, own.codegen_version) = (other.target, other.threads, other.codegen_version))sql";

}  // namespace

bool insert_as(const Caller& caller, Connection& connection, const ImportedLine& line,
               const std::function<bool()>& insert) {
  if (caller.is_admin || line.job.empty()) return insert();
  const auto others = [&](const char* jobs, const std::string& key) {
    return connection.run(std::string(jobs) + " AND other.user <> ?2 LIMIT 1", {key, caller.name, line.task});
  };
  const auto forbid = [&](const std::vector<Row>& jobs, const char* action) {
    if (!jobs.empty()) require_owner(caller, text(jobs[0][0]), text(jobs[0][1]), action);
  };
  if (line.type == "winner" && !others(kHolderOfTask, line.job).empty()) return false;
  const std::vector<Row> foreign = others(kSameJob, line.job);
  if (!insert()) return false;
  forbid(foreign, "add to it");
  if (line.type == "job") forbid(others(kReplacedPlan, line.job), "import a plan that replaces its own");
  if (line.type == "trial") {
    forbid(others(kContradicted, line.id), "import a failure of a schedule that it chose");
    forbid(others(kCleared, line.id), "import a pass of a schedule that it found wrong");
  }
  return true;
}

}  // namespace hone::db
