// Inside this folder: the log, as the tuner of one job sees it.
#pragma once

#include "db/log.h"
#include "tuner/tuner.h"

namespace hone {

class LoggedHistory : public tuner::History {
 public:
  LoggedHistory(db::Log& log, const db::Job& job) : log_(log), job_(job) {}

  // The trials from now on are this agent's.
  void set_agent(std::string agent) { agent_ = std::move(agent); }

  tuner::Recollection recall(const TaskSummary& task) override;
  std::vector<tuner::Example> examples() override;
  void record_trial(const TaskSummary& task, const tuner::Trial& trial) override;
  void record_winner(const TaskSummary& task, const tuner::Winner& winner) override;

 private:
  db::Log& log_;
  const db::Job& job_;
  std::string agent_;
};

}  // namespace hone
