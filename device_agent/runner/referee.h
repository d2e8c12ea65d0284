// Checks a request's entries against their reference, and then times those that are right.
#pragma once

#include <list>

#include "device_agent/runner/subjects.h"

namespace hone::runner {

class Referee {
 public:
  explicit Referee(Probe& probe) : probe_(probe), bench_(probe) {}

  // Throws if nothing can be measured.
  Results answer(const Request& request);

 private:
  using Cached = std::pair<std::string, Workload>;

  // Null, and the reason in `verdict`, unless the entry is right.
  std::unique_ptr<Subject> check(const Request& request, int32_t entry, Workload& workload, Verdict& verdict);
  Workload& find_workload(const std::string& object);

  Probe& probe_;
  Bench bench_;
  std::list<Cached> cache_;
};

}  // namespace hone::runner
