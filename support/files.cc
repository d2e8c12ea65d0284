#include "support/files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "support/error.h"

namespace hone {
namespace fs = std::filesystem;
namespace {

// Reads `errno`. A path that can never be written is the caller's fault; a full disk is not.
Error cannot(const char* action, const fs::path& path) {
  const int error = errno;
  const bool wrong_path = error == ENOENT || error == ENOTDIR || error == EISDIR || error == EACCES ||
                          error == EROFS || error == ENAMETOOLONG;
  const Error failed = system_failure(std::string("cannot ") + action + " " + path.string(), error);
  return wrong_path ? bad_input(failed.what()) : failed;
}

fs::path system_temporary_folder() {
  const char* chosen = secure_getenv("TMPDIR");
  return chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
}

constexpr std::string_view kTemporaryPrefix = ".hone-scratch-";

// The descriptor is not open if another process holds the lock.
Descriptor lock_folder(const fs::path& path) {
  Descriptor folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  return ::flock(folder.number(), LOCK_EX | LOCK_NB) == 0 ? std::move(folder) : Descriptor();
}

// Empty folders are skipped: one may have just been made, by a process that has yet to lock it.
void remove_abandoned_folders(const fs::path& parent) {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(parent, ignored)) {
    if (!path.filename().native().starts_with(kTemporaryPrefix) || fs::is_empty(path, ignored)) continue;
    if (const Descriptor lock = lock_folder(path); lock.is_open()) fs::remove_all(path, ignored);
  }
}

}  // namespace

std::string system_message(int error) { return std::generic_category().message(error); }

Error system_failure(const std::string& what, int error) {
  return failure(what + ": " + system_message(error),
                 std::ranges::count(kErrorsOfNoRoom, error) > 0 ? Shortage::room : Shortage::none);
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  const Descriptor old(std::exchange(number_, other.release()));
  return *this;
}

Descriptor::~Descriptor() {
  if (is_open()) ::close(number_);
}

void read_file_in_pieces(const fs::path& path, const std::function<void(std::string_view)>& take) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) throw cannot("read", path);
  std::string piece(size_t{1} << 18, '\0');
  while (const ssize_t count = ::read(file.number(), piece.data(), piece.size())) {
    if (count < 0 && errno != EINTR) throw cannot("read", path);
    if (count > 0) take({piece.data(), static_cast<size_t>(count)});
  }
}

std::string read_file(const fs::path& path) {
  std::string contents;
  std::error_code no_size;
  if (const auto size = fs::file_size(path, no_size); !no_size) contents.reserve(size);
  read_file_in_pieces(path, [&](std::string_view piece) { contents += piece; });
  return contents;
}

FileWriter::FileWriter(fs::path path)
    : path_(std::move(path)), file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)) {
  if (!file_.is_open()) throw cannot("write", path_);
}

FileWriter::FileWriter(const FilePlace& place)
    : path_(place.path), file_(::open(path_.c_str(), O_WRONLY | O_CLOEXEC)) {
  if (!file_.is_open() || ::lseek(file_.number(), place.offset, SEEK_SET) < 0) throw cannot("write", path_);
}

void FileWriter::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) throw cannot("write", path_);
    if (count > 0) bytes.remove_prefix(count);
  }
}

void FileWriter::close() {
  if (::close(file_.release()) != 0) throw cannot("write", path_);
}

void write_file(const fs::path& path, std::string_view bytes) {
  FileWriter file(path);
  file.write(bytes);
  file.close();
}

void sync_to_disk(const fs::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  // Some file systems cannot sync, and say so with EINVAL.
  if (!file.is_open() || (::fsync(file.number()) != 0 && errno != EINVAL)) throw cannot("write", path);
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(system_temporary_folder()) {}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  remove_abandoned_folders(parent);
  std::string pattern = (fs::absolute(parent) / kTemporaryPrefix).string() + "XXXXXX";
  if (::mkdtemp(pattern.data()) == nullptr) throw cannot("write in", parent);
  path_ = pattern;
  lock_ = lock_folder(path_);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

}  // namespace hone
