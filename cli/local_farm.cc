#include "cli/local_farm.h"

#include <algorithm>

#include "cli/interruption.h"
#include "cli/output.h"
#include "rpc_server/client.h"
#include "support/error.h"

namespace hone::cli {
namespace {

using namespace std::chrono_literals;

// A socket's path holds 107 bytes at most.
std::filesystem::path temporary_root() {
  const std::filesystem::path root = std::filesystem::absolute(std::filesystem::temp_directory_path());
  return root.native().size() < 75 ? root : "/tmp";
}

Subprocess start_agent(const std::string& server) {
  return Subprocess({sibling_program("hone-agent"), "--server", server, "--log-level", "error"},
                    {.capture_errors = true, .own_group = true});
}

}  // namespace

std::vector<std::string> worker_command() { return {this_program(), "worker"}; }

LocalFarm::LocalFarm(const std::filesystem::path& log)
    : folder_(temporary_root()),
      server_({"unix:" + (folder_.path() / "socket").string(), log, folder_.path(), worker_command()}),
      agent_(start_agent(address())) {
  remove_on_interruption(folder_.path());
  Client client(address());
  const Deadline deadline = after(1min);
  while (std::ranges::count(client.devices(), "idle", &v1::DeviceStatus::state) == 0) {
    if (const std::optional<Ending> ending = agent_.wait_until(after(10ms))) {
      const std::string errors = agent_.errors();
      throw Error(
          ending->status == 2 ? Fault::bad_input : Fault::failure,
          errors.empty() ? "the local agent " + to_string(*ending) : errors.substr(0, errors.size() - 1));
    }
    if (after(0s) > deadline) throw failure("the local agent does not connect");
  }
  keeper_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::optional<Ending> ending = agent_.wait_until(after(50ms));
      if (!ending) continue;
      print_note(agent_.errors() + "the local agent " + to_string(*ending));
      if (ending->signal == 0) return;
      agent_ = start_agent(address());
    }
  });
}

}  // namespace hone::cli
