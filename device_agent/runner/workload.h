// A task's or a model's inputs, in guarded memory, and its expected outputs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "device_agent/probe/loaded_code.h"
#include "runtime/trial_abi.h"
#include "support/tensor.h"

namespace hone::runner {

// One set of buffers for all of a workload's operands.
struct Operands {
  std::vector<GuardedBuffer> buffers;

  std::vector<Pointer> addresses() const;
};

class Workload {
 public:
  Workload(Probe& probe, std::string_view object, int threads);

  // The fields of the HoneWorkload.
  const std::vector<HoneOperand>& operands() const { return operands_; }
  Pointer dims() const { return dims_; }
  Pointer reference() const { return reference_; }
  int64_t model_weight_bytes() const { return model_weight_bytes_; }

  int64_t input_count() const;
  int64_t bytes() const;  // Of all the operands.

  // The buffers for checking have the least alignment that the ABI allows, so that they end at their guards.
  // The buffers for timing are aligned as in a model.
  const Operands& for_checking() const { return checked_; }
  const Operands& for_timing() const { return timed_; }
  // The ProbeActivations of the buffers for timing, or 0 if moving them between cores costs next to nothing.
  Pointer activations() const { return activations_.address(); }

  void poison_outputs(const Operands& set) const;
  // Records the current outputs of `for_checking` as the expected ones. Throws if they disagree with the
  // interpreter or are mostly NaN.
  void accept_outputs(double seconds, bool met_bad_input);
  void forget_outputs() { expected_.clear(); }
  bool knows_outputs() const { return !expected_.empty(); }
  bool has_bad_input() const { return has_bad_input_; }
  double reference_seconds() const { return reference_seconds_; }

  // For probes that cannot make memory read-only: restores any inputs that a run has overwritten, and returns
  // whether there were any.
  bool mend_inputs(const Operands& set) const;
  // What is wrong with the outputs, if anything.
  std::optional<std::string> find_fault(const Operands& set) const;

 private:
  void read_description();
  void list_activations();
  Tensor copy_of(const Operands& set, size_t operand) const;

  Probe& probe_;
  LoadedCode code_;
  std::vector<HoneOperand> operands_;
  std::vector<HoneSpot> spots_;
  Pointer dims_ = 0;
  Pointer reference_ = 0;
  int64_t model_weight_bytes_ = 0;
  Operands checked_;
  Operands timed_;
  GuardedBuffer activations_;
  std::vector<Tensor> unsealed_inputs_;
  std::vector<Tensor> expected_;
  double reference_seconds_ = 0;
  bool has_bad_input_ = false;
};

}  // namespace hone::runner
