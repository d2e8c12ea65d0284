// A runner process on this machine, started again whenever a candidate kills it.
#pragma once

#include <optional>
#include <variant>

#include "device_agent/runner/protocol.h"
#include "support/error.h"
#include "support/subprocess.h"

namespace hone {

// The runner's probe was cut off, or could not start.
struct ProbeLost : Error {
  explicit ProbeLost(const std::string& reason) : Error(Fault::failure, reason) {}
};

class LocalRunner {
 public:
  using Answer = std::variant<runner::Results, runner::Refusal>;

  explicit LocalRunner(std::filesystem::path program, runner::Confinement confinement = {})
      : program_(std::move(program)), confinement_(std::move(confinement)) {}

  // An entry that crashes or hangs gets that as its verdict, and the others are measured without it. The
  // caller keeps other work off the device meanwhile.
  Answer measure(runner::Request request);

 private:
  struct Death {
    int32_t entry = runner::kWorkload;
    Verdict verdict;
    bool may_be_chance =
        false;  // A stall, a kill from outside or a failed call to a DSP, so it takes two to count.
  };

  std::variant<Answer, Death> ask(const runner::Request& request);

  std::filesystem::path program_;
  runner::Confinement confinement_;
  std::optional<Subprocess> process_;
};

}  // namespace hone
