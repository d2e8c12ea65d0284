#include "rpc_server/logged_history.h"

namespace hone {
namespace {

constexpr int64_t kHints = 8;

}  // namespace

tuner::Recollection LoggedHistory::recall(const TaskSummary& task) {
  tuner::Recollection past;
  for (const db::Trial& trial : log_.trials(task.key, job_.setting)) {
    past.trials.push_back(
        {parse_schedule(trial.schedule), trial.code_hash, trial.verdict, trial.baseline_cost});
  }
  if (const auto winner = log_.find_winner(task.key, job_.setting))
    past.winner = {parse_schedule(winner->schedule), winner->cost};
  for (const std::string& hint : log_.hints(task.key, job_.setting, kHints))
    past.hints.push_back(parse_schedule(hint));
  return past;
}

void LoggedHistory::record_trial(const TaskSummary& task, const tuner::Trial& trial) {
  log_.record_trial({db::new_id(), job_.id, task.key, agent_, to_json(trial.schedule), trial.code_hash,
                     trial.verdict, trial.baseline_cost});
}

void LoggedHistory::record_winner(const TaskSummary& task, const tuner::Winner& winner) {
  log_.record_winner(job_.id, {task.key, to_json(winner.schedule), winner.cost});
}

}  // namespace hone
