// What is checked and timed: one kernel, or a whole library.
#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "device_agent/runner/protocol.h"
#include "device_agent/runner/workload.h"
#include "runtime/pool.h"

namespace hone::runner {

class Subject {
 public:
  virtual ~Subject() = default;

  // One run on the workload's buffers for checking. Returns what went wrong, apart from the outputs' values.
  virtual std::optional<std::string> run_checked() = 0;
  // One run as in a model.
  virtual void run_timed() = 0;
};

// What outlasts a request: the threads, and a stand-in for the rest of a model's weights.
class Bench {
 public:
  HonePool* pool(int threads);

  // Each call gives other memory, until as much as the model's weights has gone by. So a kernel finds its
  // weights in the level of the cache where the model would leave them.
  void* cold_weights(int64_t bytes, int64_t model_bytes);

  // Scratch for every rival alike, and in huge pages as a library's is. Where its pages happen to lie would
  // otherwise change a kernel's time by up to a fifth. A call that wants more than the last moves it.
  std::byte* scratch(int64_t bytes);

 private:
  std::unique_ptr<HonePool, void (*)(HonePool*)> pool_{nullptr, hone_pool_destroy};
  int threads_ = 0;
  std::unique_ptr<char, void (*)(void*)> scratch_{nullptr, std::free};
  int64_t scratch_bytes_ = 0;
  GuardedBuffer ring_;
  int64_t next_ = 0;
};

// These throw if the entry cannot be loaded. The workload and the bench must outlive the result.
std::unique_ptr<Subject> load_reference(const Workload& workload, Bench& bench, int threads);
std::unique_ptr<Subject> load_entry(const Entry& entry, const Workload& workload, Bench& bench, int threads);

}  // namespace hone::runner
