// Checks a request's entries against their reference, and then times those that are correct.
#pragma once

#include <list>

#include "device_agent/runner/subjects.h"

namespace hone::runner {

class Referee {
 public:
  Referee(Probe& probe, bool on_gpu) : probe_(probe), on_gpu_(on_gpu), bench_(probe) {}

  // Throws if nothing can be measured.
  Results answer(const Request& request);

 private:
  using Cached = std::pair<std::pair<std::string, int>, Workload>;  // Keyed by object and thread count.

  // Loads and checks an entry. If it fails, returns null and puts the reason in `verdict`.
  std::unique_ptr<Subject> check(const Request& request, int32_t entry, Workload& workload, Verdict& verdict);
  Workload& find_workload(const std::string& object, int threads);

  Probe& probe_;
  bool on_gpu_;  // `probe_` cannot tell: a GPU's libraries take host memory, so they use a CPU probe.
  Bench bench_;
  std::list<Cached> cache_;
};

}  // namespace hone::runner
