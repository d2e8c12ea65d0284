// Inside the server: the jobs that this server holds, each on a thread of its own from the queue to its end.
#pragma once

#include <future>
#include <map>

#include "rpc_server/jobs/work.h"

namespace hone {

class Jobs {
 public:
  // With `durable`, jobs outlive the server, and this resumes those that the previous server left unfinished.
  Jobs(Farm& farm, bool durable);
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  ~Jobs() { stop_all(); }

  // Imports the model, queues the job and returns its id. `stop` interrupts this call, but not the queued
  // job.
  std::string submit(v1::JobRequest request, const std::stop_token& stop);
  void cancel(const std::string& id);
  // Removes an ended job's plan, winners and library.
  void forget(const std::string& id, const db::Caller& caller);

  // Null once the job is long over, and for another process's job.
  std::shared_ptr<Job> find(const std::string& id) const;
  std::map<std::string, v1::JobStatus> statuses() const;

  // Stops every job and waits for it. Later submissions are refused.
  void stop_all();

 private:
  struct Entry {
    std::shared_ptr<Job> job;
    std::future<void> thread;
    Deadline keep_until = kNoDeadline;
  };

  void resume(const db::Job& record);
  void check_room();
  void launch(std::unique_ptr<Work> work);
  void close(db::Job record, const std::optional<Error>& error, Job& job);

  Farm& farm_;
  bool durable_;
  Admission admission_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
};

}  // namespace hone
