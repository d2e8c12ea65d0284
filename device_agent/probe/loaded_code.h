// Shared objects that are loaded in a probe, and sessions of the model libraries among them.
#pragma once

#include <memory>

#include "device_agent/probe/guarded_buffer.h"

namespace hone {

class LoadedCode {
 public:
  // Takes ownership of a handle from Probe::load or Probe::load_file.
  LoadedCode(Probe& probe, Pointer handle) : probe_(probe), handle_(handle) {}
  LoadedCode(const LoadedCode&) = delete;
  ~LoadedCode() { probe_.release(PROBE_UNLOAD, {handle_}); }

  Pointer find(const std::string& name) const { return probe_.find_symbol(handle_, name); }
  // Throws if there is no such symbol.
  Pointer symbol(const std::string& name) const;

 private:
  Probe& probe_;
  Pointer handle_;
};

// A model library's C interface. Its calls return a HoneStatus.
class LoadedModel {
 public:
  // `name` is the prefix of the library's symbols, without the underscore.
  LoadedModel(Probe& probe, const std::string& path, std::string name);
  ~LoadedModel();

  Pointer function(const std::string& suffix) const { return code_.symbol(name_ + "_" + suffix); }

  int32_t create_session(int threads);
  Pointer session() const { return session_; }
  void bind(const std::vector<Pointer>& ports, int64_t inputs, Pointer dims);
  // Runs the model through NAME_run, so a decoder keeps the run's positions in its KV cache.
  Probe::Outcome advance();
  // Runs the model through NAME_profile, which keeps no positions. Adds each step's time to its entry in the
  // array at `step_times`, unless that is 0.
  Probe::Outcome run(Probe::Times times = {}, Pointer step_times = 0);
  // The message for the last call's status.
  std::string explain(int32_t status);

 private:
  Probe& probe_;
  std::string name_;
  LoadedCode code_;
  Pointer destroy_;
  Pointer profile_;
  Pointer session_ = 0;
  GuardedBuffer ports_;
  Pointer outputs_ = 0;
  Pointer dims_ = 0;
};

}  // namespace hone
