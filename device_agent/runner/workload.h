// A task's or a model's inputs, in guarded memory, and its right outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device_agent/runner/guarded_buffer.h"
#include "runtime/trial_abi.h"
#include "support/shared_object.h"
#include "support/tensor.h"

namespace hone::runner {

// What each buffer holds before a run. As a float it is NaN, and as an integer far out of any trial's range.
void poison(std::span<std::byte> bytes);

// One set of buffers for all of a workload's operands.
struct Operands {
  std::vector<GuardedBuffer> buffers;

  std::vector<void*> addresses() const;
};

class Workload {
 public:
  explicit Workload(std::string_view object);

  const HoneWorkload& description() const { return *description_; }
  std::span<const HoneOperand> operands() const {
    return {description_->operands, static_cast<size_t>(description_->operand_count)};
  }
  int64_t input_count() const;
  int64_t bytes() const;  // Of all the operands.

  // The first set is aligned only to the elements and ends at the guards. The second is aligned as in a
  // model.
  const Operands& for_checking() const { return checked_; }
  const Operands& for_timing() const { return timed_; }

  void poison_outputs() const;
  // Takes what is in the outputs as right. Throws if it disagrees with the interpreter or is mostly not
  // finite.
  void accept_outputs(double seconds);
  void forget_outputs() { expected_.clear(); }
  bool knows_outputs() const { return !expected_.empty(); }
  double reference_seconds() const { return reference_seconds_; }

  // What is wrong with the outputs, if anything.
  std::optional<std::string> find_fault() const;

 private:
  Tensor copy_output(size_t operand) const;

  SharedObject object_;
  const HoneWorkload* description_;
  Operands checked_;
  Operands timed_;
  std::vector<Tensor> expected_;
  double reference_seconds_ = 0;
};

}  // namespace hone::runner
