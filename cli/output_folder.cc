#include "cli/output_folder.h"

#include <unistd.h>

#include <cerrno>
#include <fstream>

#include "cli/interruption.h"
#include "compiler/library/compilation.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::cli {
namespace {

namespace fs = std::filesystem;

// Every file of a library has a marker: text files in their first lines, and binaries in their embedded
// manifest.
bool is_by_hone(const fs::path& file) {
  if (!fs::is_regular_file(file)) return false;
  const bool is_text = file.extension() != ".so" && file.extension() != ".a";
  std::ifstream stream(file, std::ios::binary);
  std::string piece(is_text ? 600 : 1 << 20, '\0');
  std::string window;
  do {
    stream.read(piece.data(), std::ssize(piece));
    window =
        window.substr(window.size() - std::min<size_t>(window.size(), 32)) + piece.substr(0, stream.gcount());
    if (window.find(is_text && file.extension() != ".json" ? "compiled by hone" : "\"hone_version\"") !=
        std::string::npos)
      return true;
  } while (stream && !is_text);
  return false;
}

}  // namespace

OutputFolder::OutputFolder(const fs::path& path, std::string library_name)
    : path_(path), name_(std::move(library_name)) {
  check();
}

fs::path OutputFolder::nearest_existing_folder() const {
  fs::path folder = fs::absolute(path_);
  std::error_code unreadable;
  while (!fs::exists(fs::symlink_status(folder, unreadable))) folder = folder.parent_path();
  return folder;
}

void OutputFolder::check() const {
  const fs::path folder = nearest_existing_folder();
  if (!fs::is_directory(folder))
    throw bad_input("-o " + path_.string() + ": " + folder.string() + " is not a folder");
  if (access(folder.c_str(), W_OK | X_OK) != 0)
    throw bad_input("-o " + path_.string() + ": cannot write to " + folder.string() + ": " +
                    system_message(errno));
  for (const std::string& file : library_files(name_, true)) {
    if (fs::exists(fs::symlink_status(path_ / file)) && !is_by_hone(path_ / file)) {
      throw bad_input((path_ / file).string() +
                      " would be replaced, and hone did not write it; choose another -o or --name");
    }
  }
}

// Files are renamed into place, which also keeps a program that has the old library loaded from crashing.
void OutputFolder::install(const std::function<void(const fs::path&)>& write) const {
  const TemporaryFolder staging(nearest_existing_folder());
  remove_on_interruption(staging.path());
  write(staging.path());
  const std::string skeleton = kernels_file(name_, true);
  const std::vector<std::string> files = library_files(name_, fs::exists(staging.path() / skeleton));
  for (const std::string& file : files) sync_to_disk(staging.path() / file);
  check();
  without_interruption([&] {
    fs::create_directories(path_);
    for (const std::string& file : files) fs::rename(staging.path() / file, path_ / file);
    if (files[0] != skeleton) fs::remove(path_ / skeleton);
  });
}

}  // namespace hone::cli
