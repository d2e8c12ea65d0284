#include "support/process_limits.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>

namespace hone {

void lower_limit(int resource, int64_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<rlim_t>(limit.rlim_max, most);
  setrlimit(resource, &limit);
}

void limit_memory(int resource, int64_t bytes) {
  int64_t reserved_pages = 0;
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
  std::ifstream("/proc/self/statm") >> reserved_pages;
#endif
  const int64_t reserved = reserved_pages * getpagesize();
  lower_limit(resource, std::min(bytes, INT64_MAX - reserved) + reserved);
}

// SIGXFSZ is blocked rather than ignored, because LLVM's linker installs a handler for it.
void survive_file_size_limit() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace hone
