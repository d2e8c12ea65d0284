// What is checked and timed: one kernel, or a whole library.
#pragma once

#include <memory>
#include <vector>

#include "device_agent/runner/protocol.h"
#include "device_agent/runner/workload.h"

namespace hone::runner {

class Subject {
 public:
  struct Check {
    std::optional<std::string> fault;  // What went wrong, apart from the outputs' values.
    double cost = 0;
    bool met_bad_input =
        false;  // Made-up inputs may hold a zero divisor, say. The outputs count all the same.
  };

  virtual ~Subject() = default;

  // One run on a set of the workload's buffers, with guarded scratch.
  virtual Check run_checked(const Operands& set) = 0;
  // Runs as in a model, and gives the nanoseconds that all of them took.
  virtual double run_timed(int times) = 0;
  // What each of a library's steps took in one of those runs, if that was asked for.
  virtual std::vector<double> step_costs() const { return {}; }
};

// What outlasts a request: the threads, and a stand-in for the rest of a model's weights.
class Bench {
 public:
  explicit Bench(Probe& probe) : probe_(probe) {}

  Probe& probe() const { return probe_; }
  void start_threads(int threads);

  // Each call gives other memory, until as much as the model's weights has gone by. So a kernel finds its
  // weights in the level of the cache where the model would leave them. A call that wants more than the last
  // may move them all.
  Pointer cold_weights(int64_t bytes, int64_t model_bytes);

  // Scratch for every rival alike, and in huge pages as a library's is. Where its pages happen to lie would
  // otherwise change a kernel's time by up to a fifth. A call that wants more than the last moves it.
  Pointer scratch(int64_t bytes);

 private:
  Probe& probe_;
  Pointer scratch_ = 0;
  int64_t scratch_bytes_ = 0;
  GuardedBuffer ring_;
  int64_t next_ = 0;
};

// These throw if the entry cannot be loaded. The workload and the bench must outlive the result.
std::unique_ptr<Subject> load_reference(const Workload& workload, Bench& bench, int threads);
std::unique_ptr<Subject> load_entry(const Entry& entry, const Workload& workload, Bench& bench, int threads);

}  // namespace hone::runner
