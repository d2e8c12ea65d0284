// Runs a probe under one of qemu's user-mode emulators.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/files.h"
#include "support/target.h"

namespace hone {

class Emulator {
 public:
  // Throws bad input if the target has no emulator, or if that is not installed.
  explicit Emulator(const Target& target);

  // The command that starts a probe. It works for as long as this object lives.
  const std::vector<std::string>& command() const { return command_; }
  // Holds every file that the command reads, except the system's files and the emulator itself.
  const std::filesystem::path& folder() const { return folder_.path(); }

  const std::string& hardware() const { return hardware_; }  // "qemu-aarch64 as cortex-a53"
  const std::string& unit() const { return unit_; }

  // Throws if the emulator cannot count instructions, so call it before reporting a cost. A static
  // qemu-aarch64, such as Debian 13's, cannot count.
  void require_counts() const;

 private:
  void prepare_arm64(const Target& target);
  // Returns qemu's error message if it cannot load the plug-in.
  std::optional<std::string> add_plugin(std::string_view plugin);
  void add_counter();

  TemporaryFolder folder_;
  std::vector<std::string> command_;
  std::string hardware_;
  std::string unit_;
  std::optional<std::string> no_counts_;  // Why the emulator cannot count instructions.
};

}  // namespace hone
