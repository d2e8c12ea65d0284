// This machine's cores, as all of a server's jobs share them for compiling.
#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <list>
#include <mutex>
#include <stop_token>

namespace hone {

struct WorkerOptions {
  std::filesystem::path program;  // A worker is started as `program worker`.
  int64_t memory_bytes = 0;       // The limit for each worker. 0 is the machine's memory.
  bool must_confine = false;  // If false, workers run without the parts of the sandbox that the kernel lacks.
};

class Compilers {
 public:
  // Holds one core while it lives. Waiters get cores in order of arrival.
  class Core {
   public:
    Core(Compilers& compilers, const std::stop_token& stop);  // Throws on a stop.
    Core(const Core&) = delete;
    Core& operator=(const Core&) = delete;
    ~Core();

   private:
    Compilers& compilers_;
  };

  // `must_confine` is bad input if the kernel has no Landlock.
  explicit Compilers(WorkerOptions options);

  const WorkerOptions& options() const { return options_; }
  int64_t cores() const { return cores_; }

  // Each worker holds one model in memory, so the more models are loaded, the fewer workers each may have.
  void count_models(int64_t change) { models_ += change; }
  int64_t workers_for(int64_t model_bytes) const;

 private:
  struct Waiter {
    bool has_core = false;
    std::condition_variable_any changed;
  };

  WorkerOptions options_;
  int64_t machine_bytes_;

  int64_t cores_;
  std::atomic<int64_t> models_ = 0;
  std::mutex mutex_;
  int64_t free_cores_;
  std::list<Waiter*> waiters_;
};

}  // namespace hone
