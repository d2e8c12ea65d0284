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

// Copies the logged record into `status`. Fields that only a live job has are left as they are.
void describe_job(const db::Job& job, v1::JobStatus& status);

bool has_ended(const v1::JobStatus& status);

class Job {
 public:
  void update(const std::function<void(v1::JobStatus&)>& change);
  v1::JobStatus status() const;

  // Waits up to 200 ms for a status whose version is not `seen`. If there is one, returns it and updates
  // `seen`.
  std::optional<v1::JobStatus> wait_for_change(uint64_t& seen) const;

  // A job that is stopped without being cancelled is resumed by the next server.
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
