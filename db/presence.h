// Inside this folder: tells whether the process that runs a job still lives.
//
// Such a process locks one random byte far beyond the end of the log's file, and logs that offset as its
// jobs' `owner`. The kernel drops the lock when the process dies. Unlike a process id, a lock means the same
// in every container.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace hone::db {

class Presence {
 public:
  // `log` exists, or is empty for a log in memory.
  explicit Presence(std::filesystem::path log);
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

  // Takes the lock until this object is destroyed, and returns the name to log as a job's `owner`.
  std::string announce() const;
  bool is_running(const std::string& name) const;
  // Whether a server or a tuning job is using the log, in this process or another.
  bool is_anyone_running() const;

 private:
  bool is_locked(int64_t byte, int64_t count) const;

  std::filesystem::path log_;
  int descriptor_ = -1;
  int64_t byte_;
};

}  // namespace hone::db
