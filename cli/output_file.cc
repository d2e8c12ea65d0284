#include "cli/output_file.h"

#include "cli/interruption.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::cli {

namespace fs = std::filesystem;

OutputFile::OutputFile(fs::path path) : path_(std::move(path)) {
  // Renaming would put a file in the place of a pipe or a device.
  if (fs::exists(path_) && !fs::is_regular_file(path_))
    throw bad_input("-o " + path_.string() + " is not a plain file");
  if (!fs::is_directory(folder()))
    throw bad_input("-o " + path_.string() + ": there is no folder " + folder().string());
}

fs::path OutputFile::folder() const { return fs::absolute(path_).parent_path(); }

bool OutputFile::has_contents() const { return fs::exists(path_) && !fs::is_empty(path_); }

void OutputFile::install(const std::function<void(const fs::path&)>& write) const {
  const TemporaryFolder staging(folder());
  remove_on_interruption(staging.path());
  const fs::path draft = staging.path() / "draft";
  write(draft);
  sync_to_disk(draft);
  fs::rename(draft, path_);
  sync_to_disk(folder());
}

}  // namespace hone::cli
