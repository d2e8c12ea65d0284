// The log's jobs.
#include "db/connection.h"
#include "db/log.h"
#include "db/presence.h"

namespace hone::db {
namespace {

constexpr const char* kAbandoned = "its process was killed; its trials are kept";

JobState state_named(const std::string& name) {
  for (const JobState state : kJobStates) {
    if (name_of(state) == name) return state;
  }
  return JobState::failed;
}

}  // namespace

// The column `owner` names the process that runs a job, and `user` the person whose job it is.
std::vector<Job> Log::jobs_where(const std::string& rest, const Row& parameters) const {
  std::vector<Job> jobs;
  for (const Row& r : connection_->run(
           "SELECT id, model, model_hash, options, name, device, target, threads, codegen_version, unit, "
           "hone_version, state, user, priority, request, spent_seconds, error, default_cost, tuned_cost, "
           "started_at, (SELECT sum(count) FROM trial_counts WHERE job = jobs.id), owner, output_error, "
           "ended_at, label, size, max_regression FROM jobs " +
               rest,
           parameters)) {
    jobs.push_back({text(r[0]),
                    text(r[1]),
                    text(r[2]),
                    text(r[3]),
                    text(r[4]),
                    {text(r[5]), text(r[6]), whole(r[7]), whole(r[8])},
                    text(r[9]),
                    text(r[10]),
                    state_named(text(r[11])),
                    text(r[12]),
                    whole(r[13]),
                    text(r[14]),
                    number(r[15]).value_or(0),
                    text(r[16]),
                    number(r[17]),
                    number(r[18]),
                    text(r[19]),
                    whole(r[20]),
                    number(r[22]),
                    text(r[23]),
                    text(r[24]),
                    text(r[25]),
                    number(r[26])});
    Job& job = jobs.back();
    if ((job.state == JobState::queued || job.state == JobState::running) &&
        !presence_->is_running(text(r[21]))) {
      job.state = job.request.empty() ? JobState::failed : JobState::queued;
      if (job.request.empty()) job.error = kAbandoned;
    }
  }
  return jobs;
}

void Log::add_job(const Job& job) {
  const Setting& setting = job.setting;
  connection_->run(
      "INSERT INTO jobs(id, model, model_hash, options, name, device, target, threads, codegen_version, "
      "unit, hone_version, state, user, priority, request, owner, label, size, max_regression) "
      "VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {job.id, job.model, job.model_hash, job.options, job.name, setting.device, setting.target,
       setting.threads, setting.codegen_version, job.unit, job.hone_version, std::string(name_of(job.state)),
       job.user, job.priority, nullable(job.request), presence_->announce(), nullable(job.label),
       nullable(job.size), nullable(job.max_regression)});
}

void Log::start_job(const std::string& id, const Setting& setting) {
  connection_->run(
      "UPDATE jobs SET state = 'running', device = ?, target = ?, threads = ?, codegen_version = ?, "
      "unit = coalesce((SELECT unit FROM devices WHERE key = ?1), unit) WHERE id = ?",
      {setting.device, setting.target, setting.threads, setting.codegen_version, id});
}

void Log::record_time(const std::string& id, double spent_seconds) {
  connection_->unsynced_transaction(
      [&] { connection_->run("UPDATE jobs SET spent_seconds = ? WHERE id = ?", {spent_seconds, id}); });
}

void Log::record_milestone(const std::string& id, const Milestone& milestone) {
  connection_->unsynced_transaction([&] {
    connection_->run("INSERT OR REPLACE INTO milestones VALUES(?, ?, ?)",
                     {id, milestone.seconds, milestone.cost});
  });
}

void Log::set_job_state(const std::string& id, JobState state, const std::string& error) {
  connection_->run(
      "UPDATE jobs SET state = ?1, error = ?2, "
      "ended_at = iif(?1 IN ('queued', 'running'), NULL, strftime('%Y-%m-%dT%H:%M:%fZ')) WHERE id = ?3",
      {std::string(name_of(state)), nullable(error), id});
}

int64_t Log::fail_abandoned_jobs() {
  int64_t count = 0;
  connection_->transaction([&] {
    for (const Row& row : connection_->run(
             "SELECT id, owner FROM jobs WHERE state IN ('queued', 'running') AND request IS NULL")) {
      if (presence_->is_running(text(row[1]))) continue;
      set_job_state(text(row[0]), JobState::failed, kAbandoned);
      ++count;
    }
  });
  return count;
}

std::vector<Job> Log::adopt_jobs() {
  const std::string unfinished = "WHERE state IN ('queued', 'running') AND request IS NOT NULL";
  const std::string self = presence_->announce();
  connection_->transaction([&] {
    for (const Row& row : connection_->run("SELECT id, owner FROM jobs " + unfinished)) {
      if (!presence_->is_running(text(row[1])))
        connection_->run("UPDATE jobs SET state = 'queued', owner = ? WHERE id = ?", {self, row[0]});
    }
  });
  return jobs_where(unfinished + " AND owner = ? ORDER BY started_at, rowid", {self});
}

std::optional<Job> Log::find_job(const std::string& id) const {
  const std::vector<Job> found = jobs_where("WHERE id = ?", {id});
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

Job Log::require_job(const std::string& id) const {
  std::optional<Job> job = find_job(id);
  if (!job) throw bad_input("there is no job " + id + "; `hone jobs list` shows them");
  return std::move(*job);
}

std::vector<Job> Log::jobs() const { return jobs_where("ORDER BY started_at, rowid", {}); }

std::vector<Job> Log::jobs_of_model(const std::string& model_hash) const {
  return jobs_where("WHERE model_hash = ?", {model_hash});
}

}  // namespace hone::db
