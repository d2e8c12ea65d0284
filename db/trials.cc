// The log's trials, and each task's winner.
#include <algorithm>

#include "db/connection.h"
#include "db/faults.h"
#include "db/log.h"

namespace hone::db {
namespace {

constexpr const char* kInSetting =
    "task = ?1 AND device = ?2 AND target = ?3 AND threads = ?4 AND codegen_version = ?5";

// The task's trials in the setting. Those of other devices are never read.
constexpr const char* kTrialsInSetting =
    " FROM trials r INDEXED BY trials_by_task WHERE task = ?1 AND job IN (SELECT id FROM jobs WHERE device = "
    "?2 AND "
    "target = ?3 AND threads = ?4 AND codegen_version = ?5)";

// The parameters of `key_of` as the row `w`.
constexpr const char* kAsRow =
    "SELECT ?1 AS task, ?2 AS device, ?3 AS target, ?4 AS threads, ?5 AS codegen_version";

// A failed trial with no detail gets its status as the detail, because callers take "" to mean a pass.
constexpr const char* kTrialColumns =
    "SELECT r.id, r.job, r.task, agent, r.schedule, code_hash, status, "
    "iif(status = 'ok', '', coalesce(nullif(detail, ''), status)), cost, baseline_cost, relative_cost";

std::vector<Trial> trials_in(const std::vector<Row>& rows) {
  std::vector<Trial> found;
  for (const Row& r : rows) {
    const Verdict verdict{trial_status_named(text(r[6])).value_or(TrialStatus::crashed), text(r[7]),
                          number(r[8]).value_or(0)};
    found.push_back({text(r[0]), text(r[1]), text(r[2]), text(r[3]), text(r[4]), text(r[5]), verdict,
                     number(r[9]), number(r[10])});
  }
  return found;
}

Row key_of(const std::string& task, const Setting& setting) {
  return {task, setting.device, setting.target, setting.threads, setting.codegen_version};
}

std::vector<Precedent> precedents_in(const std::vector<Row>& rows) {
  std::vector<Precedent> found;
  found.reserve(rows.size());
  for (const Row& r : rows) {
    found.push_back({text(r[0]),
                     text(r[1]),
                     text(r[2]),
                     {text(r[3]), text(r[4]), whole(r[5]), whole(r[6])},
                     text(r[7]),
                     number(r[8]).value_or(0)});
  }
  return found;
}

}  // namespace

int64_t Log::record_trials(std::span<const Trial> trials) {
  const auto has_passed = [](const Trial& trial) { return trial.verdict.status == TrialStatus::ok; };
  int64_t added = 0;
  const auto insert = [&] {
    for (const Trial& trial : trials) {
      const std::vector<Row> rows = connection_->run(
          "INSERT INTO trials(id, job, task, agent, schedule, code_hash, status, detail, cost, "
          "baseline_cost, relative_cost) "
          "VALUES(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT(id) DO NOTHING RETURNING id",
          {trial.id, trial.job, trial.task, trial.agent, trial.schedule, nullable(trial.code_hash),
           std::string(name_of(trial.verdict.status)), nullable(trial.verdict.detail),
           has_passed(trial) ? Cell(trial.verdict.cost) : Cell(), nullable(trial.baseline_cost),
           nullable(trial.relative_cost)});
      added += std::ssize(rows);
      if (has_passed(trial) || rows.empty()) continue;
      connection_->run("DELETE FROM winners AS w WHERE task = ? AND schedule = ? AND " + kHasFailed,
                       {trial.task, trial.schedule});
    }
  };
  std::ranges::all_of(trials, has_passed) ? connection_->unsynced_transaction(insert)
                                          : connection_->transaction(insert);
  return added;
}

std::vector<Trial> Log::trials(const std::string& task, const Setting& setting) const {
  return trials_in(connection_->run(
      std::string(kTrialColumns) + kTrialsInSetting + " ORDER BY measured_at, rowid", key_of(task, setting)));
}

std::vector<Trial> Log::failures(const std::string& task, const Setting& setting) const {
  return trials_in(connection_->run(std::string(kTrialColumns) + " FROM (" + kAsRow + ") w CROSS JOIN " +
                                        kFailedTrials + " WHERE " + kIsStandingFailure,
                                    key_of(task, setting)));
}

std::string Log::fault_of(const std::string& task, const std::string& schedule,
                          const Setting& setting) const {
  Row parameters = key_of(task, setting);
  parameters.emplace_back(schedule);
  const std::vector<Trial> found = trials_in(connection_->run(
      std::string(kTrialColumns) + " FROM (" + kAsRow + ", ?6 AS schedule) w CROSS JOIN " + kFailedTrials +
          " WHERE " + kIsFailureOfSchedule + " ORDER BY r.rowid DESC LIMIT 1",
      parameters));
  return found.empty() ? "" : found[0].verdict.detail;
}

bool Log::has_trials(const std::string& task, const Setting& setting) const {
  return !connection_->run(std::string("SELECT 1") + kTrialsInSetting + " LIMIT 1", key_of(task, setting))
              .empty();
}

void Log::record_winner(const std::string& job, const Winner& winner) {
  connection_->unsynced_transaction([&] {
    connection_->run(
        "INSERT INTO winners(task, device, target, threads, codegen_version, job, schedule, cost) "
        "SELECT ?, device, target, threads, codegen_version, id, ?, ? FROM jobs WHERE id = ? "
        "ON CONFLICT DO UPDATE SET job = iif(schedule = excluded.schedule, job, excluded.job), "
        "schedule = excluded.schedule, cost = excluded.cost, decided_at = excluded.decided_at",
        {winner.task, winner.schedule, winner.cost, job});
  });
}

std::optional<std::string> Log::withdraw_winner(const std::string& task, const std::string& schedule,
                                                const Setting& setting) {
  Row parameters = key_of(task, setting);
  parameters.emplace_back(schedule);
  std::vector<Row> rows;
  connection_->transaction([&] {
    rows = connection_->run(
        std::string("DELETE FROM winners WHERE ") + kInSetting + " AND schedule = ?6 RETURNING job",
        parameters);
  });
  return rows.empty() ? std::nullopt : std::optional(text(rows[0][0]));
}

std::optional<Winner> Log::find_winner(const std::string& task, const Setting& setting) const {
  const std::vector<Row> rows = connection_->run(
      std::string("SELECT schedule, cost FROM winners WHERE ") + kInSetting, key_of(task, setting));
  if (rows.empty()) return {};
  return Winner{task, text(rows[0][0]), number(rows[0][1]).value_or(0)};
}

std::vector<Precedent> Log::winners_like(const std::string& kind, int64_t flop,
                                         const std::string& target) const {
  const auto side = [](const std::string& which) {
    return "SELECT * FROM (SELECT task, kind, traits, device, target, threads, codegen_version, schedule, "
           "cost "
           "FROM tasks CROSS JOIN winners ON key = task WHERE kind = ?1 AND ?3 IN ('', target) AND " +
           which + " LIMIT 64)";
  };
  return precedents_in(connection_->run(
      side("flop >= ?2 ORDER BY flop") + " UNION ALL " + side("flop < ?2 ORDER BY flop DESC"),
      {kind, flop, target}));
}

std::vector<Precedent> Log::recent_trials(int64_t codegen_version, int64_t limit) const {
  return precedents_in(connection_->run(
      "SELECT task, kind, traits, device, target, threads, codegen_version, schedule, relative_cost "
      "FROM trials JOIN tasks ON key = task JOIN jobs ON jobs.id = job "
      "WHERE relative_cost > 0 AND codegen_version = ? ORDER BY trials.rowid DESC LIMIT ?",
      {codegen_version, limit}));
}

std::vector<std::string> Log::stale_tasks(std::span<const std::string> tasks, const Setting& setting) const {
  std::vector<std::string> stale;
  for (const std::string& task : tasks) {
    const Cell is_stale = connection_->run(
        "SELECT min(codegen_version <> ?5) FROM winners WHERE task = ?1 AND device = ?2 AND target = ?3 AND "
        "threads = ?4",
        key_of(task, setting))[0][0];
    if (whole(is_stale) == 1) stale.push_back(task);
  }
  return stale;
}

}  // namespace hone::db
