#include "cli/interruption.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <mutex>
#include <thread>
#include <vector>

namespace hone::cli {
namespace {

struct State {
  std::recursive_mutex mutex;
  std::stop_source stop;
  bool winds_down = false;
  bool was_ctrl_c = false;
  std::vector<std::filesystem::path> folders;
};

// Never destroyed, because the watching thread outlives `main`.
State& state() {
  static auto* const kState = new State;
  return *kState;
}

}  // namespace

void end_at_once(const std::function<int()>& report) {
  const std::scoped_lock lock(state().mutex);
  std::error_code ignored;
  for (const std::filesystem::path& folder : state().folders) std::filesystem::remove_all(folder, ignored);
  const int status = report();
  std::fflush(stdout);
  _exit(status);
}

void watch_for_interruptions(std::function<int()> report) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals, report = std::move(report)] {
    for (int signal = 0; sigwait(&signals, &signal) == 0;) {
      const std::scoped_lock lock(state().mutex);
      state().was_ctrl_c = signal == SIGINT;
      if (state().winds_down && state().stop.request_stop()) continue;
      end_at_once(report);
    }
  }).detach();
}

std::stop_token wind_down_on_interruption() {
  const std::scoped_lock lock(state().mutex);
  state().winds_down = true;
  return state().stop.get_token();
}

bool was_ctrl_c() {
  const std::scoped_lock lock(state().mutex);
  return state().was_ctrl_c;
}

void remove_on_interruption(const std::filesystem::path& folder) {
  const std::scoped_lock lock(state().mutex);
  state().folders.push_back(folder);
}

void without_interruption(const std::function<void()>& action) {
  const std::scoped_lock lock(state().mutex);
  action();
}

}  // namespace hone::cli
