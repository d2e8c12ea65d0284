#include "support/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "support/error.h"
#include "support/subprocess.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTimingLock = "hone-timing.lock";

// Opened first without creating, which a sticky folder refuses for another user's file.
Descriptor open_lock(std::string_view name) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / name;
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  Descriptor file(open(path.c_str(), kFlags));
  return file.is_open() ? std::move(file) : Descriptor(open(path.c_str(), kFlags | O_CREAT, 0444));
}

Descriptor lock_in_the_end(const std::string& name) {
  Descriptor file = open_lock(name);
  if (!file.is_open())
    throw failure("cannot open the lock " + name + " in the temporary folder: " + system_message(errno));
  while (flock(file.number(), LOCK_EX) != 0 && errno == EINTR) {
  }
  return file;
}

Descriptor lock(std::string_view name, int operation, const std::stop_token& stop) {
  Descriptor file = open_lock(name);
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

MachineLock::MachineLock(const std::string& device) {
  const Descriptor turnstile = lock_in_the_end("hone-" + device + "-turnstile.lock");
  file_ = lock_in_the_end("hone-" + device + ".lock");
}

}  // namespace hone
