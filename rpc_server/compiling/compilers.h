// Inside the server: the server's cores, as all of its jobs share them for compiling.
#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <list>
#include <mutex>
#include <stop_token>

namespace hone {

class Compilers {
 public:
  // Holds one core. Those who wait get theirs in order.
  class Core {
   public:
    Core(Compilers& compilers, const std::stop_token& stop);  // Throws on a stop.
    Core(const Core&) = delete;
    Core& operator=(const Core&) = delete;
    ~Core();

   private:
    Compilers& compilers_;
  };

  // `program worker` starts a worker. With 0 bytes, each may take the machine's memory.
  Compilers(std::filesystem::path program, int64_t memory_bytes);

  const std::filesystem::path& program() const { return program_; }
  int64_t memory_bytes() const { return memory_bytes_; }

  // Each worker holds one model, so the more models there are, the fewer each may keep.
  void count_models(int64_t change) { models_ += change; }
  int64_t workers_for(int64_t model_bytes) const;

 private:
  struct Waiter {
    bool has_core = false;
    std::condition_variable_any changed;
  };

  std::filesystem::path program_;
  int64_t machine_bytes_;
  int64_t memory_bytes_;
  int64_t cores_;
  std::atomic<int64_t> models_ = 0;
  std::mutex mutex_;
  int64_t free_cores_;
  std::list<Waiter*> waiters_;
};

}  // namespace hone
