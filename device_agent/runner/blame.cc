#include "device_agent/runner/blame.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>

#include "device_agent/probe/guarded_buffer.h"
#include "device_agent/runner/protocol.h"

namespace hone::runner {
namespace {

constexpr int kMessages = 100;
constexpr int64_t kMillisecondsToDie = 5000;

// The messages to send on a crash or a hang, encoded in advance because a signal handler may not allocate.
// Empty when no entry is watched.
struct Accusations {
  std::string crash;
  std::string hang;
};

Accusations& accusations() {
  static Accusations frames;
  return frames;
}

void send(const std::string& frame) {
  if (write(kMessages, frame.data(), frame.size()) < 0) _exit(1);
}

void report_crash(Pointer address) {
  send(accusations().crash);
  bool is_inside = false;
  const char* label = buffer_at(address, is_inside);
  if (label == nullptr) return;
  std::array<char, 128> text{};
  const std::string_view deed = is_inside ? "it wrote to " : "it reached outside ";
  const char* end = std::ranges::copy(std::string_view(label), std::ranges::copy(deed, text.data()).out).out;
  write_last_words(kMessages, {text.data(), end});
}

void on_crash(int /*signal*/, siginfo_t* info, void* /*context*/) {
  report_crash(reinterpret_cast<Pointer>(info->si_addr));
}

void on_alarm(int /*signal*/) {
  send(accusations().hang);
  while (true) pause();
}

}  // namespace

void start_reporting() {
  dup2(STDOUT_FILENO, kMessages);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  accusations();
  // The handler runs once. The faulting instruction then runs again, and the signal kills the process.
  struct sigaction crash{};
  crash.sa_sigaction = on_crash;
  crash.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE}) sigaction(signal, &crash, nullptr);
  std::signal(SIGALRM, on_alarm);
  std::signal(SIGPIPE, SIG_IGN);
}

int message_descriptor() { return kMessages; }

void die_with_probe(const ProbeDeath& death) {
  if (death.is_of_gpu) {
    send(accusations().crash);
    write_last_words(kMessages, death.detail);
  } else if (death.signal == 0) {
    send(encode(Lost{death.detail}));
  } else {
    report_crash(death.address);
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(death.signal, SIG_DFL);
    std::raise(death.signal);
  }
  _exit(1);
}

void announce(int32_t entry, double patience_seconds) {
  stop_watching();
  send(encode(Touching{entry, static_cast<int64_t>(patience_seconds * 1000)}));
}

void watch_quietly(int32_t entry, double patience_seconds) {
  alarm(static_cast<unsigned>(patience_seconds) + 1);
  accusations() = {encode(Touching{entry, kMillisecondsToDie}), encode(Touching{entry, 0})};
}

void stop_watching() {
  alarm(0);
  accusations() = {};
}

}  // namespace hone::runner
