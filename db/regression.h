// Holds a finished job against the last one of its model, for a team's CI.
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

// Nothing unless the job is done, and was given a limit.
//
// Its baseline has the same options, device, target and threads, and either the same contents or the same
// user, file name and library name. A job that broke its own limit is nobody's baseline, so a second try
// hides nothing.
std::optional<Regression> regression_of(const Query& query, const std::string& job);

}  // namespace hone::db
