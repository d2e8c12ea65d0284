#include "support/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "support/error.h"
#include "support/sleep.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

// A wait starts with frequent tries, so that the lock passes between processes without a gap. Later, the
// interval is a fraction of the time waited so far, and is slept in the caller's Pause, so that the wait is
// not charged to a job's time budget.
constexpr double kQuickTrySeconds = 0.002;
constexpr double kShortWaitSeconds = 0.1;
constexpr double kShareBetweenTries = 0.04;
constexpr double kSlowTrySeconds = 0.2;
constexpr double kLongWaitSeconds = 5;

// Reads `errno`.
Error cannot_lock(const fs::path& path) {
  const std::string cause = system_message(errno);
  return failure("cannot lock " + path.string() + ", which keeps timings apart: " + cause +
                 "; remove it, or name another folder in TMPDIR");
}

// Opens the file for writing if that is allowed, because NFS requires it for an exclusive lock.
Descriptor open_lock(const fs::path& path) {
  constexpr int kFlags = O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  constexpr mode_t kForEveryUser = 0666;
  Descriptor file(open(path.c_str(), kFlags | O_RDWR | O_CREAT | O_EXCL, kForEveryUser));
  if (!file.is_open() && errno == EEXIST) file = Descriptor(open(path.c_str(), kFlags | O_RDWR));
  if (!file.is_open() && errno == EACCES) file = Descriptor(open(path.c_str(), kFlags | O_RDONLY));
  if (!file.is_open()) throw cannot_lock(path);
  // The umask or an earlier hone may have made the file inaccessible to other users, and only its owner can
  // fix that. A file with contents or a second hard link is not a lock file, so its mode is left alone.
  struct stat status{};
  if (fstat(file.number(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size == 0 &&
      status.st_nlink == 1)
    fchmod(file.number(), kForEveryUser);
  return file;
}

// A cleaner of the temporary folder may remove the file, and a lock on a removed file excludes nobody.
bool is_removed(const Descriptor& file) {
  struct stat status{};
  return fstat(file.number(), &status) == 0 && status.st_nlink == 0;
}

// A waiter holds a second lock, the turnstile, which everyone must take first. So a process that releases and
// retakes the main lock cannot starve the waiter.
Descriptor lock(const std::string& turnstile_name, const std::string& name, int operation,
                const std::stop_token& stop, const MachineLock::Pause& pause) {
  const double start = steady_seconds();
  bool is_long = false;
  const auto take = [&](const fs::path& path, int how) {
    for (Descriptor file = open_lock(path);;) {
      if (flock(file.number(), how | LOCK_NB) == 0) {
        if (!is_removed(file)) return file;
        file = open_lock(path);
        continue;
      }
      if (errno != EWOULDBLOCK) throw cannot_lock(path);
      const double waited = steady_seconds() - start;
      if (waited > kLongWaitSeconds && !std::exchange(is_long, true))
        std::fputs((std::string(kWaitingForLock) + "\n").c_str(), stderr);
      if (pause && waited > kShortWaitSeconds) {
        pause(std::min(kShareBetweenTries * waited, kSlowTrySeconds), std::string(kWaitingForLock));
      } else if (!sleep_for(kQuickTrySeconds, stop)) {
        throw interruption();
      }
    }
  };
  const Descriptor turnstile = take(fs::temp_directory_path() / turnstile_name, LOCK_EX);
  return take(fs::temp_directory_path() / name, operation);
}

Descriptor lock_processor(Activity activity, const std::stop_token& stop, const MachineLock::Pause& pause) {
  return lock("hone-turnstile.lock", "hone-timing.lock", activity == Activity::timing ? LOCK_EX : LOCK_SH,
              stop, pause);
}

}  // namespace

MachineLock::MachineLock(Activity activity, const std::stop_token& stop)
    : file_(lock_processor(activity, stop, {})) {}

MachineLock::MachineLock(Activity activity, const Pause& pause)
    : file_(lock_processor(activity, {}, pause)) {}

MachineLock::MachineLock(const std::string& device, const Pause& pause)
    : file_(lock("hone-" + device + "-turnstile.lock", "hone-" + device + ".lock", LOCK_EX, {}, pause)) {}

}  // namespace hone
