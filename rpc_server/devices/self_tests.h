// Inside the server: the self-test that an agent must pass before it gets work. It has to accept a correct
// kernel and reject a wrong one.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "proto/agents.pb.h"

namespace hone {

class Compilers;

class SelfTests {
 public:
  explicit SelfTests(const Compilers& compilers) : compilers_(compilers) {}

  // Compiled once for each target.
  v1::Measure order_for(const v1::DeviceDescription& device);

 private:
  const Compilers& compilers_;
  std::mutex mutex_;
  std::map<std::string, v1::Measure> orders_;
};

// Empty if the device passed.
std::string fault_in_self_test(const v1::Measured& answer);

}  // namespace hone
