#include "cli/local_farm.h"

#include <algorithm>

#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/output.h"
#include "rpc_server/client/client.h"
#include "support/error.h"
#include "support/machine_lock.h"

namespace hone::cli {
namespace {

using namespace std::chrono_literals;

// A socket's path holds 107 bytes at most.
std::filesystem::path temporary_root() {
  const std::filesystem::path root = std::filesystem::absolute(std::filesystem::temp_directory_path());
  return root.native().size() < 75 ? root : "/tmp";
}

ServerOptions server_options(const std::filesystem::path& log, const std::filesystem::path& folder) {
  return {.address = "unix:" + (folder / "socket").string(),
          .log = log,
          .store = folder,
          .worker = this_program(),
          .limits = {.upload_bytes = INT64_MAX / 2, .store_bytes = INT64_MAX / 2, .patience_seconds = 60}};
}

// The local agent may run unconfined, because it runs only the user's own code.
Subprocess start_agent(const std::string& server, const std::vector<std::string>& device_flags) {
  std::vector<std::string> command{sibling_program("hone-agent"), "--server", server, "--log-level", "error",
                                   "--allow-unconfined"};
  command.insert(command.end(), device_flags.begin(), device_flags.end());
  return Subprocess(command, {.capture_errors = true, .own_group = true});
}

std::string last_words(const Subprocess& agent) {
  std::string errors = agent.errors();
  if (errors.ends_with('\n')) errors.pop_back();
  return errors;
}

std::string describe(const Ending& ending, const std::string& words) {
  return "the local agent " + to_string(ending) + (words.empty() ? "" : ":\n" + words);
}

}  // namespace

LocalFarm::LocalFarm(const std::filesystem::path& log, std::vector<std::string> device_flags)
    : device_flags_(std::move(device_flags)),
      folder_(temporary_root()),
      server_(server_options(log, folder_.path())),
      agent_(start_agent(address(), device_flags_)) {
  remove_on_interruption(folder_.path());
  Client client({address()});
  const std::stop_token interrupted = wind_down_on_interruption();
  for (const Deadline deadline = after(5min);;) {
    const std::vector<v1::DeviceStatus> devices = client.devices();
    if (std::ranges::count(devices, "idle", &v1::DeviceStatus::state) > 0) break;
    if (const auto bad = std::ranges::find(devices, "quarantined", &v1::DeviceStatus::state);
        bad != devices.end())
      throw failure("this machine cannot measure: " + bad->reason());
    if (const std::optional<Ending> ending = agent_.wait_until(after(10ms))) {
      const std::string words = last_words(agent_);
      throw Error(ending->status == 2 ? Fault::bad_input : Fault::failure,
                  words.empty() || ending->signal != 0 ? describe(*ending, words) : words);
    }
    // An agent redials for ever, even if the server cannot accept it, so fail on the first error it logs.
    if (const std::string errors = logged_errors(agent_.errors()); !errors.empty()) throw failure(errors);
    tell_of_waiting();
    if (interrupted.stop_requested()) throw interruption();
    if (after(0s) > deadline && !has_waited_) throw failure("the local agent does not connect");
  }
  keeper_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::optional<Ending> ending = agent_.wait_until(after(50ms));
      tell_of_waiting();
      if (!ending) continue;
      print_note(describe(*ending, last_words(agent_)));
      if (ending->signal == 0) return;
      agent_ = start_agent(address(), device_flags_);
    }
  });
}

void LocalFarm::tell_of_waiting() {
  if (has_waited_ || agent_.errors().find(kWaitingForLock) == std::string::npos) return;
  has_waited_ = true;
  print_note(kWaitingForLock);
}

}  // namespace hone::cli
