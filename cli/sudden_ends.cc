#include "cli/sudden_ends.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <exception>

#include "cli/interruption.h"
#include "support/error.h"

namespace hone::cli {

void report_on_termination(std::function<int()> report) {
  // A reserve that is freed before reporting, because the report allocates and memory may have run out.
  constexpr size_t kSpareBytes = 1 << 20;
  static std::atomic<void*> spare = ::operator new(kSpareBytes, std::nothrow);
  static auto* const kReport = new std::function<int()>();
  *kReport = std::move(report);
  std::set_terminate([] {
    ::operator delete(spare.exchange(nullptr));
    end_at_once(*kReport);
  });
}

// An abort counts as out of memory if errno is ENOMEM. Any other abort still ends the process with SIGABRT.
void report_on_abort_for_memory(std::string for_stderr, std::string for_stdout) {
  static auto* const kForStderr = new std::string();
  static auto* const kForStdout = new std::string();
  *kForStderr = std::move(for_stderr);
  *kForStdout = std::move(for_stdout);
  struct sigaction action{};
  action.sa_flags = SA_RESETHAND;
  action.sa_handler = [](int signal) {
    if (errno != ENOMEM) return static_cast<void>(raise(signal));
    static_cast<void>(write(STDERR_FILENO, kForStderr->data(), kForStderr->size()));
    static_cast<void>(write(STDOUT_FILENO, kForStdout->data(), kForStdout->size()));
    _exit(static_cast<int>(Fault::failure));
  };
  sigaction(SIGABRT, &action, nullptr);
}

}  // namespace hone::cli
