// Inside the server: a live job's status, which its thread writes and its watchers read.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>

#include "db/records.h"
#include "proto/tuning.pb.h"

namespace hone {

// What the log knows of a job. The fields that only a live job has are left as they are.
void describe_job(const db::Job& job, v1::JobStatus& status);

bool has_ended(const v1::JobStatus& status);

class Job {
 public:
  void update(const std::function<void(v1::JobStatus&)>& change);
  v1::JobStatus status() const;

  // Waits a little for a version after `seen`. If there is one, gives it and sets `seen`.
  std::optional<v1::JobStatus> wait_for_change(uint64_t& seen) const;

  // A job that is stopped without being cancelled is taken up again by the next server.
  std::stop_source& stopper() { return stopper_; }
  void cancel() {
    is_cancelled_ = true;
    stopper_.request_stop();
  }
  bool is_cancelled() const { return is_cancelled_; }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  v1::JobStatus status_;
  uint64_t version_ = 0;
  std::stop_source stopper_;
  std::atomic<bool> is_cancelled_ = false;
};

}  // namespace hone
