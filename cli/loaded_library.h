// A generated library, loaded as a user's program would load it: into this process, or under an emulator.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/manifest.h"
#include "device_agent/probe/emulator.h"
#include "device_agent/probe/loaded_code.h"
#include "support/tensor.h"

namespace hone::cli {

class LoadedLibrary {
 public:
  // `place` is a folder with one library, or a library's .so or .json.
  LoadedLibrary(const std::filesystem::path& place, int threads, bool emulate);

  const Manifest& manifest() const { return manifest_; }

  void set_inputs(const Inputs& inputs);

  // Throws bad input if the library runs on an emulator that computes values but cannot count costs.
  void require_costs() const;
  // "ns", or what the emulator counts.
  std::string unit() const { return emulator_ ? emulator_->unit() : "ns"; }

  // Runs the model and returns the run's cost. Unless `steps` is null, appends each step's cost to it.
  double run(std::vector<double>* steps = nullptr);
  std::vector<Tensor> outputs();

  // The number of positions in a decoder's KV cache.
  int64_t positions();
  void rewind(int64_t positions);

 private:
  void check(int status);
  Pointer place(std::span<const std::byte> bytes);
  void make_outputs(Pointer dims, std::vector<Pointer>& ports);

  std::optional<Emulator> emulator_;
  bool emulates_gpu_ = false;
  // If so, a run's bad-input status (for a zero divisor, say) is ignored: the run still does all its work.
  bool has_made_up_inputs_ = false;
  std::optional<Probe> probe_;
  std::optional<LoadedModel> model_;
  Manifest manifest_;
  std::vector<GuardedBuffer> buffers_;
  std::vector<std::pair<Pointer, std::vector<int64_t>>> outputs_;  // With their shapes.
  Pointer step_times_ = 0;
};

}  // namespace hone::cli
