// A runner process on this machine, which is restarted whenever a candidate kills it.
#pragma once

#include <optional>
#include <variant>

#include "device_agent/runner/protocol.h"
#include "support/error.h"
#include "support/subprocess.h"

namespace hone {

// The runner lost its connection to the probe, or could not start the probe.
struct ProbeLost : Error {
  explicit ProbeLost(const std::string& reason) : Error(Fault::failure, reason) {}
};

class LocalRunner {
 public:
  using Answer = std::variant<runner::Results, runner::Refusal>;

  explicit LocalRunner(std::filesystem::path program, runner::Confinement confinement = {})
      : program_(std::move(program)), confinement_(std::move(confinement)) {}

  // An entry that crashes or hangs gets that as its verdict, and the other entries are measured without it.
  // The caller must keep other work off the device meanwhile.
  Answer measure(runner::Request request);

 private:
  struct Death {
    int32_t entry = runner::kWorkload;
    Verdict verdict;
    // A timeout, an outside kill or a failed DSP call may not be the entry's fault, so it counts only the
    // second time.
    bool may_be_chance = false;
  };

  std::variant<Answer, Death> ask(const runner::Request& request);

  std::filesystem::path program_;
  runner::Confinement confinement_;
  std::optional<Subprocess> process_;
};

}  // namespace hone
