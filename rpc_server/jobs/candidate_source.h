// Inside the server: one job's candidates, from the cache, from builders or from the server's own workers.
#pragma once

#include "rpc_server/farm.h"
#include "tuner/tuner.h"

namespace hone {

// Code from a builder, or cached from another user's job, is untrusted: only `draft` returns it. When the
// server compiles a schedule for which the cache has a builder's code, it compares the two, and expels the
// builder if they differ.
class CandidateSource : public tuner::Builder {
 public:
  CandidateSource(Farm& farm, Workers& workers, DevicePool::Claim& claim, std::string user,
                  std::stop_token stop)
      : farm_(farm), workers_(workers), claim_(claim), user_(std::move(user)), stop_(std::move(stop)) {}

  std::vector<tuner::Built> build(const TaskSummary& task, std::span<const Schedule> schedules) override {
    return gather(task, schedules, false);
  }
  std::vector<tuner::Built> draft(const TaskSummary& task, std::span<const Schedule> schedules) override {
    return gather(task, schedules, true);
  }

 private:
  std::vector<tuner::Built> gather(const TaskSummary& task, std::span<const Schedule> schedules,
                                   bool takes_drafts);
  tuner::Built compile(WorkerProcess& process, const worker::Candidate& candidate, const std::string& key);
  void count(CandidateOrigin origin) { ++farm_.candidates_by_origin.at(static_cast<size_t>(origin)); }

  Farm& farm_;
  Workers& workers_;
  DevicePool::Claim& claim_;
  std::string user_;
  std::stop_token stop_;
};

}  // namespace hone
