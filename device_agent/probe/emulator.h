// qemu's user-mode emulators, as a place for a probe.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/target.h"

namespace hone {

class Emulator {
 public:
  // A target that has none, or whose emulator is not installed, is bad input.
  explicit Emulator(const Target& target);

  // Starts a probe. It is good for as long as this lives.
  const std::vector<std::string>& command() const { return command_; }
  // Holds all that the command reads outside the system's folders, but for the emulator itself.
  const std::filesystem::path& folder() const { return folder_.path(); }

  const std::string& hardware() const { return hardware_; }  // "qemu-aarch64 as cortex-a53"
  const std::string& unit() const { return unit_; }

  // Whatever reports a cost calls this first. A static qemu-aarch64, such as Debian 13's, cannot count.
  void require_counts() const;

 private:
  void prepare_arm64(const Target& target);
  // Gives qemu's complaint, if it cannot load it.
  std::optional<std::string> add_plugin(std::string_view plugin);
  void add_counter();

  TemporaryFolder folder_;
  std::vector<std::string> command_;
  std::string hardware_;
  std::string unit_;
  std::optional<std::string> no_counts_;  // Why it cannot count.
};

}  // namespace hone
