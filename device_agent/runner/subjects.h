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
        false;  // Random inputs may hold a zero divisor, say. The outputs are still compared.
  };

  virtual ~Subject() = default;

  // One run on a set of the workload's buffers, with guarded scratch.
  virtual Check run_checked(const Operands& set) = 0;
  // Runs `times` times under a model's cache conditions, and returns the total nanoseconds.
  virtual double run_timed(int times) = 0;
  // The cost of each of a library's steps in one timed run, if the request asked for that.
  virtual std::vector<double> step_costs() const { return {}; }
};

// State that is kept between requests: the thread pool, the scratch, and a stand-in for a model's weights.
class Bench {
 public:
  explicit Bench(Probe& probe) : probe_(probe) {}

  Probe& probe() const { return probe_; }
  void start_threads(int threads);

  // Returns the next `bytes` of a ring buffer that is as large as the model's weights, up to a cap. So a
  // kernel finds its weights in the cache level where the whole model would leave them. A call that needs a
  // larger ring reallocates it, which invalidates earlier results.
  Pointer cold_weights(int64_t bytes, int64_t model_bytes);

  // One scratch buffer for all the entries, in huge pages as a library's is. With separate buffers, the
  // placement of their pages would change a kernel's time by up to a fifth. A call that needs more
  // reallocates it.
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
