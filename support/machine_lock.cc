#include "support/machine_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "support/subprocess.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

// Opened first without creating, which a sticky folder refuses for another user's file.
Descriptor lock(const char* name, int operation) {
  const std::filesystem::path path = std::filesystem::temp_directory_path() / name;
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  Descriptor file(open(path.c_str(), kFlags));
  if (!file.is_open()) file = Descriptor(open(path.c_str(), kFlags | O_CREAT, 0444));
  const Deadline deadline = after(2min);
  while (file.is_open() && flock(file.number(), operation | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         after(0s) < deadline) {
    std::this_thread::sleep_for(2ms);
  }
  return file;
}

}  // namespace

// Whoever waits holds the turnstile, so that a process that locks again and again cannot starve it.
MachineLock::MachineLock(Activity activity) {
  const Descriptor turnstile = lock("hone-turnstile.lock", LOCK_EX);
  file_ = lock("hone-timing.lock", activity == Activity::timing ? LOCK_EX : LOCK_SH);
}

}  // namespace hone
