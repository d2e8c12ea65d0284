// Compares a finished job with the previous one for its model, for --max-regression.
#pragma once

#include "db/records.h"

namespace hone::db {

struct Regression {
  std::string baseline;  // The earlier job. Empty if there is none.
  double baseline_cost = 0;
  double change = 0;  // 0.05 is 5% slower.
  double limit = 0;

  bool is_excessive() const { return change > limit; }
};

// Nothing unless the job is done and has a --max-regression limit.
//
// The baseline is the last earlier job with the same options, device, target and threads, and either the same
// model hash or the same user, file name and library name. A job that exceeded its own limit is never a
// baseline, so a retry cannot hide a regression.
std::optional<Regression> regression_of(const Query& query, const std::string& job);

}  // namespace hone::db
