// One phone, through the `adb` on the PATH.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone {

class Adb {
 public:
  // Throws bad input if adb is not on the PATH.
  explicit Adb(std::string serial);

  const std::string& serial() const { return serial_; }

  // Why the phone cannot be reached, and how to fix that. Empty if it can be reached.
  std::string absence() const;

  // Runs a command in the phone's shell, and returns its output without the last newline. A command that
  // fails is not an error.
  std::string shell(const std::string& command) const;
  // The host's command line that runs `command` on the phone with binary-safe stdin and stdout.
  std::vector<std::string> stream(const std::string& command) const;
  void push(const std::filesystem::path& file, const std::string& place) const;

 private:
  std::vector<std::string> with(const std::vector<std::string>& arguments) const;

  std::string serial_;
};

}  // namespace hone
