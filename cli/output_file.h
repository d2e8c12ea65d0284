// The file that -o names. It changes only when its whole contents are on the disk.
#pragma once

#include <filesystem>
#include <functional>

namespace hone::cli {

class OutputFile {
 public:
  // Anything but a plain file, or a new name in a folder that exists, is bad input.
  explicit OutputFile(std::filesystem::path path);

  bool has_contents() const;

  // `write` makes the file that it is given.
  void install(const std::function<void(const std::filesystem::path&)>& write) const;

 private:
  std::filesystem::path folder() const;

  std::filesystem::path path_;
};

}  // namespace hone::cli
