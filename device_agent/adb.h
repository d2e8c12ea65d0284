// One phone, through the `adb` on the PATH.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hone {

class Adb {
 public:
  // It is bad input if there is no adb.
  explicit Adb(std::string serial);

  const std::string& serial() const { return serial_; }

  // Why the phone cannot be reached, with the mend. Empty if it can.
  std::string absence() const;

  // What a command of the phone's shell prints, without the last newline. Its failure is not an error.
  std::string shell(const std::string& command) const;
  // A command for this machine that runs it with binary streams.
  std::vector<std::string> stream(const std::string& command) const;
  void push(const std::filesystem::path& file, const std::string& place) const;

 private:
  std::vector<std::string> with(const std::vector<std::string>& arguments) const;

  std::string serial_;
};

}  // namespace hone
