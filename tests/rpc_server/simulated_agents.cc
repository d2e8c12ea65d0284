// Agents that speak the real protocol and run nothing.
#include <algorithm>
#include <future>
#include <random>
#include <utility>

#include "cli/interruption.h"
#include "cli/logging.h"
#include "cli/quantities.h"
#include "cli/server_flags.h"
#include "device_agent/agent.h"
#include "support/error.h"
#include "support/files.h"
#include "support/machine_lock.h"
#include "support/sleep.h"
#include "support/text.h"
#include "tests/rpc_server/simulated_farm.h"

namespace hone {
namespace {

struct Flags {
  cli::ServerFlags server;
  std::string name = "simulated";
  std::string key = "simulated";
  std::string order_time;
  std::string candidate_time;
  std::string run_off_time;
  std::string library_time;
  std::string lock_time;
  std::string pace = "1";
  std::string flaw;
  std::string wrong_task;
  std::vector<std::string> ratios;
  std::optional<int64_t> wrong_together;
  std::optional<int64_t> count;
  bool landscape = false;
};

// One that a search can learn: each knob's value has its own effect, and so has each pair of neighbours.
double cost_in_landscape(const std::string& code) {
  const size_t start = code.find('{');
  const std::string task = code.substr(0, start);
  const auto draw = [&](const std::string& words) {
    return static_cast<double>(std::hash<std::string>()(task + words) % 1000) / 1000;
  };
  double cost = 1e6;
  std::string previous;
  for (const std::string& knob : split(code.substr(start + 1, code.find('}') - start - 1), ",")) {
    cost *= (0.9 + 0.2 * draw(knob)) * (0.95 + 0.1 * draw(previous + knob));
    previous = knob;
  }
  return cost;
}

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
    for (const std::string& code : order.candidates()) {
      add(code);
      if (flags_.landscape && !order.self_test())
        measured.mutable_verdicts()->rbegin()->set_cost(cost_in_landscape(code) * noise_(random_));
    }
    for (const v1::LibraryFile& library : order.libraries()) add(library.name());
    if (order.self_test()) {
      if (flags_.flaw != "blind") measured.mutable_verdicts(1)->set_status("wrong_result");
      return measured;
    }
    const auto seconds = [](const std::string& text) {
      return text.empty() ? 0 : cli::parse_duration(text, "a time");
    };
    sleep_for(seconds(flags_.order_time) +
                  seconds(order.run_off() && !flags_.run_off_time.empty() ? flags_.run_off_time
                                                                          : flags_.candidate_time) *
                      order.candidates_size() +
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
  std::mt19937 random_{std::random_device()()};
  std::uniform_real_distribution<double> noise_{1, 1.01};
};

void run_agents(const Flags& flags) {
  cli::start_logging("error");
  const std::stop_token stop = cli::wind_down_on_interruption();
  std::vector<std::future<void>> agents;
  for (int64_t number = 0; number < flags.count.value_or(1); ++number) {
    agents.push_back(std::async(std::launch::async, [&, number] {
      SimulatedDevice device(flags, std::stod(flags.pace) + 0.01 * static_cast<double>(number % 10));
      run_agent({flags.server.endpoint(), flags.name + (flags.count ? "-" + std::to_string(number) : "")},
                device, stop);
    }));
  }
  for (std::future<void>& agent : agents) agent.get();
}

}  // namespace

void add_simulated_agents(cli::Command& program) {
  const auto flags = std::make_shared<Flags>();
  cli::Command agents =
      program.add_command("agents", "Run agents", "simulated-farm agents --server 127.0.0.1:7070");
  flags->server.add_to(agents, "The server", true);
  agents.add({"--count", "N", "How many; their names are then numbered"}, flags->count, 1);
  agents.add({"--name", "NAME", "Their name"}, flags->name);
  agents.add({"--key", "KEY", "Their key"}, flags->key);
  agents.add({"--order-time", "200ms", "What each order takes"}, flags->order_time);
  agents.add({"--candidate-time", "200ms", "And each of its candidates"}, flags->candidate_time);
  agents.add({"--run-off-time", "400ms", "Or in a run-off"}, flags->run_off_time);
  agents.add_flag("--landscape", "A candidate's cost follows from its knobs, with 1% of noise",
                  flags->landscape);
  agents.add({"--library-time", "200ms", "And each of its libraries"}, flags->library_time);
  agents.add({"--ratio", "R", "A tuned library's cost over the default's, in the next timing; may repeat"},
             flags->ratios);
  agents.add({"--wrong-task", "TEXT", "A library is wrong if it tunes a task with this in its key"},
             flags->wrong_task);
  agents.add({"--wrong-together", "N", "Or if it tunes so many tasks"}, flags->wrong_together, 1);
  agents.add({"--pace", "1.5", "What its costs are multiplied by"}, flags->pace);
  agents.add({"--lock-time", "3s", "What its first order waits for the machine lock"}, flags->lock_time);
  agents.add(
      {"--flaw", "WORD", "old, blind, hot, impossible, malformed, slanderous, cramped, solitary or full"},
      flags->flaw);
  agents.on_run([flags] { run_agents(*flags); });
}

}  // namespace hone
