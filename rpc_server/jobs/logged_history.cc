#include "rpc_server/jobs/logged_history.h"

#include <algorithm>

#include "rpc_server/planning/transfer.h"

namespace hone {
namespace {

constexpr size_t kHints = 4;

}  // namespace

tuner::Recollection LoggedHistory::recall(const TaskSummary& task) {
  tuner::Recollection past;
  for (const db::Trial& trial : log_.trials(task.key, job_.setting)) {
    if (trial.verdict.status != TrialStatus::ok) continue;
    past.trials.push_back({parse_schedule(trial.schedule), trial.code_hash, trial.verdict,
                           trial.baseline_cost, trial.relative_cost});
  }
  if (const auto winner = log_.find_winner(task.key, job_.setting))
    past.winner = {parse_schedule(winner->schedule), winner->cost};
  // The failures that still count go last, because the tuner judges a schedule by its last trial.
  for (const db::Trial& trial : log_.failures(task.key, job_.setting)) {
    const Schedule schedule = parse_schedule(trial.schedule);
    past.trials.push_back({schedule, trial.code_hash, trial.verdict});
    if (past.winner && past.winner->schedule == schedule) past.winner.reset();
  }
  return past;
}

std::vector<Schedule> LoggedHistory::hints(const TaskSummary& task) {
  std::vector<Schedule> schedules;
  for (const TransferredSchedule& transfer :
       find_transfers(log_, task, job_.setting, Sources::to_try, kHints))
    schedules.push_back(transfer.schedule);
  return schedules;
}

std::vector<tuner::Example> LoggedHistory::examples() {
  std::vector<tuner::Example> all;
  for (const db::Precedent& trial : log_.recent_trials(job_.setting.codegen_version, tuner::kMostExamples)) {
    const db::Setting& other = trial.setting;
    Traits traits = parse_traits(trial.traits);
    if (other.device != job_.setting.device) traits["device_" + other.device] = 2;
    if (other.target != job_.setting.target) traits["target_" + other.target] = 2;
    if (other.threads != job_.setting.threads) traits["threads"] = static_cast<double>(other.threads);
    all.push_back({trial.kind, traits, parse_schedule(trial.schedule), trial.cost});
  }
  std::ranges::reverse(all);
  return all;
}

void LoggedHistory::record_trials(const TaskSummary& task, std::span<const tuner::Trial> trials) {
  std::vector<db::Trial> records;
  records.reserve(trials.size());
  for (const tuner::Trial& trial : trials)
    records.push_back({db::new_id(), job_.id, task.key, trial.agent, to_json(trial.schedule), trial.code_hash,
                       trial.verdict, trial.baseline_cost, trial.relative_cost});
  log_.record_trials(records);
  for (const tuner::Trial& trial : trials)
    ++farm_.trials_by_status.at(static_cast<size_t>(trial.verdict.status));
}

void LoggedHistory::record_winner(const TaskSummary& task, const tuner::Winner& winner) {
  log_.record_winner(job_.id, {task.key, to_json(winner.schedule), winner.cost});
}

}  // namespace hone
