// The folder that -o names. It changes only once a whole library is ready, and no file is replaced unless
// hone wrote it.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace hone::cli {

class OutputFolder {
 public:
  // Throws now if the library could not be written later.
  OutputFolder(const std::filesystem::path& path, std::string library_name);

  // `write` fills an empty folder with the library's files.
  void install(const std::function<void(const std::filesystem::path&)>& write) const;

 private:
  std::filesystem::path nearest_existing_folder() const;
  void check() const;

  std::filesystem::path path_;
  std::string name_;
};

}  // namespace hone::cli
