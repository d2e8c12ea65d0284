// A trial with one correct and one wrong candidate. It shows that a device runs a target's code, and that the
// runner detects wrong results.
#pragma once

#include <string>

#include "support/target.h"

namespace hone {

// Shared objects for the runner.
struct SelfTest {
  std::string workload;
  std::string right;
  std::string wrong;
};

SelfTest make_self_test(const Target& target);

}  // namespace hone
