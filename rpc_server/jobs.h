// Inside this folder: the jobs that this server runs, each on a thread of its own.
#pragma once

#include <future>
#include <map>

#include "rpc_server/settings.h"
#include "rpc_server/tuning_run.h"

namespace hone {

Wishes wishes_of(const v1::ModelRequest& model);

class Jobs {
 public:
  explicit Jobs(Farm& farm) : farm_(farm) {}
  Jobs(const Jobs&) = delete;
  Jobs& operator=(const Jobs&) = delete;
  ~Jobs() { stop_all(); }

  // Imports the model, and gives the id of the job that then runs.
  std::string submit(const v1::JobRequest& request, const std::function<bool()>& caller_has_left);

  // Null once the job is long over, and for another server's job.
  std::shared_ptr<Job> find(const std::string& id) const;

  // Cancels every job, and waits for them. No more are taken.
  void stop_all();
  std::stop_token stopping() const { return stopping_.get_token(); }

 private:
  struct Entry {
    std::shared_ptr<Job> job;
    std::future<void> thread;
    Deadline keep_until = kNoDeadline;
  };

  db::Setting await_device(const v1::JobRequest& request, const std::function<bool()>& caller_has_left) const;
  void forget_old_jobs();

  Farm& farm_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::stop_source stopping_;
};

}  // namespace hone
