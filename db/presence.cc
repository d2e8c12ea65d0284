#include "db/presence.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <charconv>
#include <map>
#include <mutex>

#include "db/records.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::db {
namespace {

// Far above the bytes that SQLite itself locks, which are at offset 1 GB.
constexpr int64_t kFirstByte = int64_t{1} << 61;

// Closing any descriptor of a file drops all the POSIX locks that SQLite holds on it in this process. So each
// log gets one descriptor here, which is never closed.
int lasting_descriptor(const std::filesystem::path& log) {
  static std::mutex mutex;
  static std::map<std::pair<dev_t, ino_t>, int> descriptors;
  const std::scoped_lock lock(mutex);
  struct stat facts{};
  if (::stat(log.c_str(), &facts) == 0) {
    int& descriptor = descriptors.try_emplace({facts.st_dev, facts.st_ino}, -1).first->second;
    if (descriptor < 0) descriptor = ::open(log.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0) return descriptor;
  }
  throw bad_input("cannot open the log " + log.string() + ": " + system_message(errno));
}

struct flock lock_of(int64_t byte, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

Error cannot_lock(const std::filesystem::path& log) {
  return failure("cannot lock the log " + log.string() + ": " + system_message(errno));
}

}  // namespace

Presence::Presence(std::filesystem::path log)
    : log_(std::move(log)),
      descriptor_(log_.empty() ? -1 : lasting_descriptor(log_)),
      byte_(kFirstByte + std::stoll(new_id().substr(1), nullptr, 16)) {}

Presence::~Presence() {
  struct flock lock = lock_of(byte_, F_UNLCK);
  if (descriptor_ >= 0) ::fcntl(descriptor_, F_OFD_SETLK, &lock);
}

std::string Presence::announce() const {
  struct flock lock = lock_of(byte_, F_RDLCK);
  if (descriptor_ >= 0 && ::fcntl(descriptor_, F_OFD_SETLK, &lock) != 0) throw cannot_lock(log_);
  return std::to_string(byte_);
}

bool Presence::is_running(const std::string& name) const {
  int64_t byte = 0;
  std::from_chars(name.data(), name.data() + name.size(), byte);
  if (byte == byte_) return true;
  return byte >= kFirstByte && is_locked(byte, 1);
}

bool Presence::is_anyone_running() const { return is_locked(kFirstByte, kFirstByte); }

bool Presence::is_locked(int64_t byte, int64_t count) const {
  if (descriptor_ < 0) return false;
  // F_GETLK, unlike F_OFD_GETLK, also sees the locks that were taken through this descriptor.
  struct flock lock = lock_of(byte, F_WRLCK);
  lock.l_len = count;
  if (::fcntl(descriptor_, F_GETLK, &lock) != 0) throw cannot_lock(log_);
  return lock.l_type != F_UNLCK;
}

}  // namespace hone::db
