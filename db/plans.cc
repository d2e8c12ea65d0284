// The log's plans: what each finished job shipped.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "db/connection.h"
#include "db/log.h"
#include "db/summaries.h"

namespace hone::db {
namespace {

// Selects the newest plan by `ended_at`. A date in the future is not trusted: such a plan is taken only if it
// was logged after the newest properly dated one.
constexpr const char* kNewestPlan = R"sql(
WHERE rowid = (
  WITH plans AS (
    SELECT rowid AS place, ended_at, ended_at > strftime('%Y-%m-%dT%H:%M:%fZ') AS is_ahead FROM jobs
    WHERE state = 'done' AND model_hash = {} AND options = {} AND device = {} AND target = {} AND threads = {}
      AND codegen_version = {})
  SELECT max(place) FROM plans
  WHERE is_ahead OR place = (
    SELECT place FROM plans WHERE is_ahead IS NOT true ORDER BY ended_at DESC, place DESC LIMIT 1))
)sql";

std::string newest_plan(const std::string& model_hash, const std::string& options, const Setting& setting) {
  return fmt::format(kNewestPlan, literal(model_hash), literal(options), literal(setting.device),
                     literal(setting.target), setting.threads, setting.codegen_version);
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
  plan.covers =
      covers_of([&](const std::string& sql) { return Table{{}, connection.run(sql)}; }, plan.job.id);
  return plan;
}

}  // namespace

void Log::finish_job(const std::string& id, std::span<const PlanKernel> kernels,
                     std::optional<double> default_cost, std::optional<double> tuned_cost,
                     std::span<const PlanCover> covers, const Precisions& precisions) {
  connection_->transaction([&] {
    for (const PlanKernel& kernel : kernels) {
      const std::string nodes =
          nlohmann::json(kernel.nodes).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
      connection_->run(
          "INSERT INTO plan_kernels VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {id, kernel.task, nodes, kernel.count, kernel.schedule, kernel.source, nullable(kernel.cost),
           nullable(kernel.default_cost), nullable(kernel.least_cost), nullable(kernel.loops)});
    }
    for (const PlanCover& cover : covers) {
      connection_->run(
          "INSERT INTO plan_covers VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)",
          {id, cover.region, cover.shape, cover.count, cover.cover, int64_t{cover.is_chosen ? 1 : 0},
           int64_t{cover.is_default ? 1 : 0}, nullable(cover.cost), nullable(cover.cost_in_model)});
    }
    for (int64_t position = 0; const PlanLayer& layer : precisions.layers) {
      connection_->run("INSERT INTO plan_layers VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?)",
                       {id, position++, layer.layer, layer.shape, layer.precision, layer.error, layer.cost,
                        layer.float_cost, layer.scales});
    }
    for (int64_t position = 0; const TradeOff& point : precisions.trade_offs) {
      connection_->run("INSERT INTO trade_offs VALUES(?, ?, ?, ?, ?)",
                       {id, position++, point.cost, point.error, int64_t{point.is_measured ? 1 : 0}});
    }
    connection_->run("UPDATE jobs SET default_cost = ?, tuned_cost = ?, output_error = ? WHERE id = ?",
                     {nullable(default_cost), nullable(tuned_cost), nullable(precisions.output_error), id});
    // Backdate this model's future-dated jobs, or their plans would overtake this one when their date came.
    connection_->run(
        "UPDATE jobs SET ended_at = strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-0.001 seconds') "
        "WHERE model_hash = (SELECT model_hash FROM jobs WHERE id = ?) AND "
        "ended_at > strftime('%Y-%m-%dT%H:%M:%fZ')",
        {id});
    set_job_state(id, JobState::done);
  });
}

void Log::forget_job(const std::string& id, const Caller& caller) {
  connection_->transaction([&] {
    const Job job = require_job(id);
    require_owner(caller, id, job.user, "remove its plan");
    if (job.state == JobState::queued || job.state == JobState::running)
      throw bad_input("job " + id + " has not ended; `hone jobs cancel` stops it");
    for (const std::string table : {"plan_kernels", "plan_covers", "plan_layers", "trade_offs", "winners"})
      connection_->run("DELETE FROM " + table + " WHERE job = ?", {id});
    connection_->run("UPDATE jobs SET forgotten_at = strftime('%Y-%m-%dT%H:%M:%fZ') WHERE id = ?", {id});
    if (job.state == JobState::done)
      set_job_state(id, JobState::cancelled,
                    "its plan was removed" + (caller.name.empty() ? "" : " by " + caller.name));
  });
}

std::optional<Plan> Log::find_plan(const std::string& model_hash, const std::string& options,
                                   const Setting& setting) const {
  return plan_of(*connection_, jobs_where(newest_plan(model_hash, options, setting), {}));
}

std::string planning_job(const Query& query, const std::string& model_hash, const std::string& options,
                         const Setting& setting, const std::string& named) {
  const Table found = query("SELECT id FROM jobs " +
                            (named.empty() ? newest_plan(model_hash, options, setting)
                                           : "WHERE id = " + literal(named) + " AND codegen_version = " +
                                                 std::to_string(setting.codegen_version)));
  return found.rows.empty() ? "" : text(found.rows[0][0]);
}

std::optional<Plan> Log::find_plan(const std::string& job) const {
  return plan_of(*connection_, jobs_where("WHERE state = 'done' AND id = ?", {job}));
}

}  // namespace hone::db
