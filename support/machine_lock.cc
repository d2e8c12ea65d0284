#include "support/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "support/subprocess.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTimingLock = "hone-timing.lock";

// Opened first without creating, which a sticky folder refuses for another user's file.
Descriptor lock(std::string_view name, int operation, const std::stop_token& stop) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / name;
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  Descriptor file(open(path.c_str(), kFlags));
  if (!file.is_open()) file = Descriptor(open(path.c_str(), kFlags | O_CREAT, 0444));
  static std::atomic<bool> is_stuck = false;  // Until the lock is next had, a wait is known to be in vain.
  const Deadline notice = after(5s);
  const Deadline deadline = after(is_stuck ? 0min : 2min);
  bool noticed = false;
  while (file.is_open() && flock(file.number(), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    if (stop.stop_requested()) return file;
    if (after(0s) >= deadline) {
      is_stuck = true;
      return file;
    }
    if (after(0s) > notice && !std::exchange(noticed, true))
      std::fputs("waiting for another hone process on this machine\n", stderr);
    std::this_thread::sleep_for(2ms);
  }
  if (name == kTimingLock) is_stuck = false;
  return file;
}

}  // namespace

// Whoever waits holds the turnstile, so that a process that locks again and again cannot starve it.
MachineLock::MachineLock(Activity activity, const std::stop_token& stop) {
  const Descriptor turnstile = lock("hone-turnstile.lock", LOCK_EX, stop);
  file_ = lock(kTimingLock, activity == Activity::timing ? LOCK_EX : LOCK_SH, stop);
}

}  // namespace hone
