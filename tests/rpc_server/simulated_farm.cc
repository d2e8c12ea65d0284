// Stand-ins for a farm's slow parts: agents that speak the real protocol and run nothing, and a compile
// worker that imports the real model and generates no code.
#include <algorithm>
#include <future>
#include <utility>

#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/quantities.h"
#include "cli/server_flags.h"
#include "device_agent/agent.h"
#include "rpc_server/compiling/worker.h"
#include "support/error.h"
#include "support/files.h"
#include "support/machine_lock.h"
#include "support/sleep.h"

namespace hone {
namespace {

constexpr size_t kObjectBytes = 8 << 10;  // About a real one's.

worker::Reply pretend_to_compile(const worker::Request& request, std::optional<Compilation>& compilation) {
  if (request.has_load() || request.has_self_test()) return compile(request, compilation);
  // Tests make this file to starve the compiler of memory.
  if (request.has_candidate() &&
      std::filesystem::exists(std::filesystem::temp_directory_path() / "no-memory"))
    throw std::bad_alloc();
  worker::Reply reply;
  reply.set_object(request.candidate().task() + request.candidate().schedule() + request.workload());
  reply.mutable_object()->resize(kObjectBytes);
  if (!request.has_library()) return reply;
  const std::filesystem::path path = request.library().path();
  // A library only names the tasks and the regions that do not have their default.
  std::string changed;
  for (const TaskSummary& task : compilation->tasks()) {
    const auto entry = request.library().plan().find(task.key);
    if (entry != request.library().plan().end() && entry->second.schedule() != to_json(task.default_schedule))
      changed += task.key + "\n";
  }
  for (const Region& region : compilation->regions()) {
    const auto& covers = request.library().covers();
    if (cover_in({covers.begin(), covers.end()}, region) != region.default_cover)
      changed += region.key + "\n";
  }
  if (request.library().only_shared()) {
    write_file(path, changed);
  } else {
    for (const std::string& file : library_files(request.library().name(), false))
      write_file(path / file, changed);
  }
  return reply;
}

struct Flags {
  cli::ServerFlags server;
  std::string name = "simulated";
  std::string key = "simulated";
  std::string order_time;
  std::string candidate_time;
  std::string library_time;
  std::string lock_time;
  std::string flaw;
  std::string wrong_task;
  std::vector<std::string> ratios;
  std::optional<int64_t> wrong_together;
  std::optional<int64_t> count;
};

class SimulatedDevice : public Device {
 public:
  SimulatedDevice(const Flags& flags, double pace) : flags_(flags), pace_(pace) {}

  void describe(v1::Hello& hello) const override {
    v1::DeviceDescription& device = *hello.mutable_device();
    device.set_key(flags_.key);
    device.set_target("x86-64-v3");
    device.set_hardware("a simulated processor");
    device.set_cores(1);
    if (flags_.flaw == "old") hello.set_protocol(1);
  }

  v1::Measured measure(const v1::Measure& order, const std::filesystem::path& folder,
                       const Rest& rest) override {
    v1::Measured measured;
    const auto add = [&](const std::string& code) {
      v1::Verdict& verdict = *measured.add_verdicts();
      verdict.set_status("ok");
      verdict.set_cost(pace_ * static_cast<double>(1'000'000 + std::hash<std::string>()(code) % 1'000'000));
    };
    for (const std::string& code : order.candidates()) add(code);
    for (const v1::LibraryFile& library : order.libraries()) add(library.name());
    if (order.self_test()) {
      if (flags_.flaw != "blind") measured.mutable_verdicts(1)->set_status("wrong_result");
      return measured;
    }
    const auto seconds = [](const std::string& text) {
      return text.empty() ? 0 : cli::parse_duration(text, "a time");
    };
    sleep_for(seconds(flags_.order_time) + seconds(flags_.candidate_time) * order.candidates_size() +
                  seconds(flags_.library_time) * order.libraries_size(),
              {});
    if (!flags_.lock_time.empty() && !std::exchange(has_waited_, true))
      rest(seconds(flags_.lock_time), std::string(kWaitingForLock));
    if (order.libraries_size() == 2 && flags_.flaw == "solitary")
      measured.set_refusal("it takes one library");
    if (order.libraries_size() == 2 && order.libraries(0).file() == "default.so")
      judge_rival(read_file(folder / order.libraries(1).file()), *measured.mutable_verdicts(1));
    if (flags_.flaw == "hot") rest(1, "it is hot");
    if (flags_.flaw == "impossible") measured.mutable_verdicts(0)->set_cost(-1);
    if (flags_.flaw == "malformed") measured.add_verdicts();
    if (flags_.flaw == "slanderous") measured.mutable_verdicts(0)->set_status("wrong_result");
    if (flags_.flaw == "full") throw failure("its disk is full");
    return measured;
  }

 private:
  void judge_rival(const std::string& changed_tasks, v1::Verdict& verdict) {
    if (pairs_ < flags_.ratios.size()) verdict.set_cost(verdict.cost() * std::stod(flags_.ratios[pairs_++]));
    if (flags_.flaw == "cramped") verdict.set_status("crashed");
    const bool has_wrong_task =
        !flags_.wrong_task.empty() && changed_tasks.find(flags_.wrong_task) != std::string::npos;
    if (!has_wrong_task &&
        std::ranges::count(changed_tasks, '\n') < flags_.wrong_together.value_or(INT64_MAX))
      return;
    verdict.set_status("wrong_result");
    verdict.set_detail("it is off");
  }

  const Flags& flags_;
  double pace_;
  size_t pairs_ = 0;
  bool has_waited_ = false;
};

void run_agents(const Flags& flags) {
  cli::start_logging("error");
  const std::stop_token stop = cli::wind_down_on_interruption();
  std::vector<std::future<void>> agents;
  for (int64_t number = 0; number < flags.count.value_or(1); ++number) {
    agents.push_back(std::async(std::launch::async, [&, number] {
      SimulatedDevice device(flags, 1 + 0.01 * static_cast<double>(number % 10));
      run_agent({flags.server.endpoint(), flags.name + (flags.count ? "-" + std::to_string(number) : "")},
                device, stop);
    }));
  }
  for (std::future<void>& agent : agents) agent.get();
}

void declare(cli::Command program) {
  program.add_command("worker", "For `hone serve --worker`", "simulated-farm worker").on_run([] {
    run_worker(pretend_to_compile);
  });
  const auto flags = std::make_shared<Flags>();
  cli::Command agents =
      program.add_command("agents", "Run agents", "simulated-farm agents --server 127.0.0.1:7070");
  flags->server.add_to(agents, "The server", true);
  agents.add({"--count", "N", "How many; their names are then numbered"}, flags->count, 1);
  agents.add({"--name", "NAME", "Their name"}, flags->name);
  agents.add({"--key", "KEY", "Their key"}, flags->key);
  agents.add({"--order-time", "200ms", "What each order takes"}, flags->order_time);
  agents.add({"--candidate-time", "200ms", "And each of its candidates"}, flags->candidate_time);
  agents.add({"--library-time", "200ms", "And each of its libraries"}, flags->library_time);
  agents.add({"--ratio", "R", "A tuned library's cost over the default's, in the next timing; may repeat"},
             flags->ratios);
  agents.add({"--wrong-task", "TEXT", "A library is wrong if it tunes a task with this in its key"},
             flags->wrong_task);
  agents.add({"--wrong-together", "N", "Or if it tunes so many tasks"}, flags->wrong_together, 1);
  agents.add({"--lock-time", "3s", "What its first order waits for the machine lock"}, flags->lock_time);
  agents.add(
      {"--flaw", "WORD", "old, blind, hot, impossible, malformed, slanderous, cramped, solitary or full"},
      flags->flaw);
  agents.on_run([flags] { run_agents(*flags); });
}

}  // namespace
}  // namespace hone

int main(int argc, char** argv) {
  return hone::cli::run_program(
      {"simulated-farm", "Stand-ins for agents and for compiling.", "simulated-farm worker"}, hone::declare,
      argc, argv);
}
