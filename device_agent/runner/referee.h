// Checks a request's entries against their reference, and then times those that are right.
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
  using Cached = std::pair<std::pair<std::string, int>, Workload>;  // By its object and its threads.

  // Null, and the reason in `verdict`, unless the entry is right.
  std::unique_ptr<Subject> check(const Request& request, int32_t entry, Workload& workload, Verdict& verdict);
  Workload& find_workload(const std::string& object, int threads);

  Probe& probe_;
  bool on_gpu_;  // Its libraries take the host's memory, so their probe is a plain one.
  Bench bench_;
  std::list<Cached> cache_;
};

}  // namespace hone::runner
