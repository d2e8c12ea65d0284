#include "rpc_server/jobs/candidate_source.h"

namespace hone {
namespace {

// A job's clock runs while builders work for it, even if the server's own workers wait for the machine lock.
class WorkElsewhere {
 public:
  WorkElsewhere(DevicePool::Claim& claim, bool is_so) : claim_(claim), count_(is_so ? 1 : 0) {
    claim_.count_builds(0, count_);
  }
  WorkElsewhere(const WorkElsewhere&) = delete;
  WorkElsewhere& operator=(const WorkElsewhere&) = delete;
  ~WorkElsewhere() { claim_.count_builds(0, -count_); }

 private:
  DevicePool::Claim& claim_;
  int64_t count_;
};

}  // namespace

std::vector<tuner::Built> CandidateSource::gather(const TaskSummary& task,
                                                  std::span<const Schedule> schedules, bool takes_drafts) {
  struct Miss {
    size_t place = 0;
    std::string key;
    worker::Candidate candidate;
    bool is_taken = false;
  };
  std::vector<tuner::Built> built(schedules.size());
  std::vector<Miss> misses;
  std::vector<std::string> requests;
  worker::Candidate candidate = workers_.candidate_of(task.key);
  const std::string prefix = CandidateCache::key_prefix(candidate);
  for (size_t place = 0; place < schedules.size(); ++place) {
    candidate.set_schedule(to_json(schedules[place]));
    const std::string key = prefix + candidate.schedule();
    std::optional<CandidateCache::Entry> known = farm_.candidates.find(key);
    const bool is_own = known && known->builder == 0 && known->user == user_;
    if (known && (is_own || takes_drafts)) {
      built[place] = {.object = std::move(known->object), .is_draft = !is_own};
      count(CandidateOrigin::cache);
    } else {
      misses.push_back({place, key, candidate});
      requests.push_back(candidate.SerializeAsString());
    }
  }

  BuilderPool::Batch batch(farm_.builders, std::move(requests), takes_drafts);
  const WorkElsewhere elsewhere(claim_, batch.is_with_builders());
  const auto work = [&](WorkerProcess& process) {
    while (const std::optional<size_t> index = batch.take()) {
      Miss& miss = misses[*index];
      miss.is_taken = true;
      const tuner::Built& own = built[miss.place] = compile(process, miss.candidate, miss.key);
      const std::optional<BuilderPool::Answer>& theirs = batch.answer(*index);
      if (theirs && !theirs->error.empty() && own.error.empty())
        farm_.builders.blame(theirs->builder, theirs->error);
    }
  };
  while (const std::optional<std::stop_token> unwanted = batch.await_work(stop_))
    workers_.share_out(work, std::ssize(misses), *unwanted);

  for (size_t index = 0; index < misses.size(); ++index) {
    std::optional<BuilderPool::Answer>& answer = batch.answer(index);
    if (misses[index].is_taken || !answer) continue;
    farm_.candidates.keep(misses[index].key, {answer->object, answer->builder});
    built[misses[index].place] = {.object = std::move(answer->object), .is_draft = true};
    count(CandidateOrigin::builder);
  }
  return built;
}

tuner::Built CandidateSource::compile(WorkerProcess& process, const worker::Candidate& candidate,
                                      const std::string& key) {
  worker::Request request;
  *request.mutable_candidate() = candidate;
  std::string object;
  try {
    object = process.ask(request, WorkerProcess::kCandidateLimit).object();
  } catch (const Error& error) {
    // A full disk is not the schedule's fault, and no later build would do better, so it ends the job.
    if (error.fault() == Fault::interrupted || error.shortage() == Shortage::room) throw;
    return {.error = error.what(), .is_machines_fault = error.shortage() == Shortage::memory_or_time};
  }
  count(CandidateOrigin::server);
  const std::optional<CandidateCache::Entry> draft = farm_.candidates.keep(key, {object, 0, user_});
  // A GPU kernel that spills registers gets an empty object, but only on a machine that has ptxas. So an
  // empty object here does not prove the builder wrong.
  if (draft && draft->builder != 0 && draft->object != object && !object.empty()) {
    farm_.builders.expel(draft->builder, candidate.task());
    farm_.candidates.forget_builder(draft->builder);
  }
  return {std::move(object)};
}

}  // namespace hone
