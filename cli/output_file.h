// The file that -o names. It is replaced atomically, once its whole contents are on the disk.
#pragma once

#include <filesystem>
#include <functional>

namespace hone::cli {

class OutputFile {
 public:
  // The path must be a regular file, or an unused name in an existing folder. Anything else is bad input.
  explicit OutputFile(std::filesystem::path path);

  bool has_contents() const;

  // `write` creates a temporary file at the path that it is given, which is then renamed into place.
  void install(const std::function<void(const std::filesystem::path&)>& write) const;

 private:
  std::filesystem::path folder() const;

  std::filesystem::path path_;
};

}  // namespace hone::cli
