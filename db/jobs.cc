// The log's jobs, and their plans.
#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/log.h"
#include "db/owner.h"

namespace hone::db {
namespace {

constexpr const char* kAbandoned = "its process was killed; its trials are kept";

JobState state_named(const std::string& name) {
  for (const JobState state : kJobStates) {
    if (name_of(state) == name) return state;
  }
  return JobState::failed;
}

std::vector<Job> jobs_where(Connection& connection, const std::string& rest, const Row& parameters) {
  std::vector<Job> jobs;
  for (const Row& r : connection.run(
           "SELECT id, model, model_hash, options, name, device, target, threads, codegen_version, unit, "
           "hone_version, state, user, priority, request, spent_seconds, error, default_cost, tuned_cost, "
           "started_at, (SELECT sum(count) FROM trial_counts WHERE job = jobs.id), owner FROM jobs " +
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
                    whole(r[20])});
    Job& job = jobs.back();
    if ((job.state == JobState::queued || job.state == JobState::running) && !is_running(text(r[21]))) {
      job.state = job.request.empty() ? JobState::failed : JobState::queued;
      if (job.request.empty()) job.error = kAbandoned;
    }
  }
  return jobs;
}

std::optional<Plan> plan_of(Connection& connection, const std::vector<Job>& jobs) {
  if (jobs.empty()) return {};
  Plan plan{jobs[0]};
  for (const Row& r : connection.run(
           "SELECT task, nodes, count, schedule, source, cost FROM plan_kernels WHERE job = ? ORDER BY rowid",
           {plan.job.id})) {
    plan.kernels.push_back(
        {text(r[0]), nlohmann::json::parse(text(r[1])), whole(r[2]), text(r[3]), text(r[4]), number(r[5])});
  }
  return plan;
}

}  // namespace

void Log::add_job(const Job& job) {
  const Setting& setting = job.setting;
  connection_->run(
      "INSERT INTO jobs(id, model, model_hash, options, name, device, target, threads, codegen_version, "
      "unit, hone_version, state, user, priority, request, owner) "
      "VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
      {job.id, job.model, job.model_hash, job.options, job.name, setting.device, setting.target,
       setting.threads, setting.codegen_version, job.unit, job.hone_version, std::string(name_of(job.state)),
       job.user, job.priority, nullable(job.request), this_process()});
}

void Log::start_job(const std::string& id, const Setting& setting) {
  connection_->run(
      "UPDATE jobs SET state = 'running', device = ?, target = ?, threads = ?, codegen_version = ?, "
      "unit = coalesce((SELECT unit FROM devices WHERE key = ?1), unit) WHERE id = ?",
      {setting.device, setting.target, setting.threads, setting.codegen_version, id});
}

void Log::record_time(const std::string& id, double spent_seconds) {
  connection_->run("UPDATE jobs SET spent_seconds = ? WHERE id = ?", {spent_seconds, id});
}

void Log::record_milestone(const std::string& id, const Milestone& milestone) {
  connection_->run("INSERT OR REPLACE INTO milestones VALUES(?, ?, ?)",
                   {id, milestone.seconds, milestone.cost});
}

void Log::set_job_state(const std::string& id, JobState state, const std::string& error) {
  connection_->run(
      "UPDATE jobs SET state = ?1, error = ?2, "
      "ended_at = iif(?1 IN ('queued', 'running'), NULL, strftime('%Y-%m-%dT%H:%M:%fZ')) WHERE id = ?3",
      {std::string(name_of(state)), nullable(error), id});
}

void Log::finish_job(const std::string& id, std::span<const PlanKernel> kernels,
                     std::optional<double> default_cost, std::optional<double> tuned_cost) {
  connection_->transaction([&] {
    for (const PlanKernel& kernel : kernels) {
      const std::string nodes =
          nlohmann::json(kernel.nodes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      connection_->run(
          "INSERT INTO plan_kernels VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {id, kernel.task, nodes, kernel.count, kernel.schedule, kernel.source, nullable(kernel.cost),
           nullable(kernel.default_cost), nullable(kernel.least_cost), nullable(kernel.loops)});
    }
    connection_->run("UPDATE jobs SET default_cost = ?, tuned_cost = ? WHERE id = ?",
                     {nullable(default_cost), nullable(tuned_cost), id});
    set_job_state(id, JobState::done);
  });
}

int64_t Log::fail_abandoned_jobs() {
  int64_t count = 0;
  connection_->transaction([&] {
    for (const Row& row : connection_->run(
             "SELECT id, owner FROM jobs WHERE state IN ('queued', 'running') AND request IS NULL")) {
      if (is_running(text(row[1]))) continue;
      set_job_state(text(row[0]), JobState::failed, kAbandoned);
      ++count;
    }
  });
  return count;
}

std::vector<Job> Log::adopt_jobs() {
  const std::string unfinished = "WHERE state IN ('queued', 'running') AND request IS NOT NULL";
  connection_->run("UPDATE jobs SET state = 'queued', owner = ? " + unfinished, {this_process()});
  return jobs_where(*connection_, unfinished + " ORDER BY started_at, rowid", {});
}

std::optional<Job> Log::find_job(const std::string& id) const {
  const std::vector<Job> found = jobs_where(*connection_, "WHERE id = ?", {id});
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

Job Log::require_job(const std::string& id) const {
  std::optional<Job> job = find_job(id);
  if (!job) throw bad_input("there is no job " + id + "; `hone jobs list` shows them");
  return std::move(*job);
}

std::vector<Job> Log::jobs() const { return jobs_where(*connection_, "ORDER BY started_at, rowid", {}); }

std::vector<Job> Log::jobs_of_model(const std::string& model_hash) const {
  return jobs_where(*connection_, "WHERE model_hash = ?", {model_hash});
}

std::optional<Plan> Log::find_plan(const std::string& model_hash, const std::string& options,
                                   const Setting& setting) const {
  return plan_of(
      *connection_,
      jobs_where(
          *connection_,
          "WHERE state = 'done' AND model_hash = ? AND options = ? AND device = ? AND target = ? AND "
          "threads = ? AND codegen_version = ? ORDER BY ended_at DESC, rowid DESC LIMIT 1",
          {model_hash, options, setting.device, setting.target, setting.threads, setting.codegen_version}));
}

std::optional<Plan> Log::find_plan(const std::string& job) const {
  return plan_of(*connection_, jobs_where(*connection_, "WHERE state = 'done' AND id = ?", {job}));
}

}  // namespace hone::db
