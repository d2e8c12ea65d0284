// Inside the server: the log, as the tuner of one job sees it.
#pragma once

#include "rpc_server/farm.h"

namespace hone {

class LoggedHistory : public tuner::History {
 public:
  LoggedHistory(Farm& farm, const db::Job& job) : farm_(farm), log_(farm.log), job_(job) {}

  tuner::Recollection recall(const TaskSummary& task) override;
  std::vector<Schedule> hints(const TaskSummary& task) override;
  std::vector<tuner::Example> examples() override;
  void record_trials(const TaskSummary& task, std::span<const tuner::Trial> trials) override;
  void record_winner(const TaskSummary& task, const tuner::Winner& winner) override;

 private:
  Farm& farm_;
  db::Log& log_;
  const db::Job& job_;
};

}  // namespace hone
