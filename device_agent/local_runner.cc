#include "device_agent/local_runner.h"

#include <csignal>
#include <cstring>
#include <numeric>
#include <set>

namespace hone {
namespace {

using namespace std::chrono_literals;

Transfer read_message(Subprocess& process, Deadline deadline, std::optional<runner::Message>& message) {
  std::string frame;
  Transfer transfer = process.read(sizeof(uint32_t), frame, deadline);
  if (transfer != Transfer::done) return transfer;
  uint32_t length = 0;
  std::memcpy(&length, frame.data(), sizeof(length));
  std::string rest;
  transfer = process.read(length, rest, after(10s));
  frame += rest;
  message = runner::take_message(frame);
  return transfer;
}

}  // namespace

std::variant<LocalRunner::Answer, LocalRunner::Death> LocalRunner::ask(const runner::Request& request) {
  if (process_ && process_->wait_until(after(0s))) process_.reset();
  const std::string greeting = process_ ? "" : runner::encode(confinement_);
  Subprocess& process =
      process_ ? *process_
               : process_.emplace(std::vector{program_.string()}, SpawnOptions{.own_group = true});
  runner::Touching touching{runner::kWorkload, 60'000};
  const auto deadline = [&] { return after(std::chrono::milliseconds(touching.patience_ms)); };
  std::string last_words;

  Transfer transfer = process.write(greeting + runner::encode(request), deadline());
  std::optional<runner::Message> message;
  // A runner that has exited may have written the reason first, so read on.
  if (transfer == Transfer::closed) transfer = Transfer::done;
  while (transfer == Transfer::done) {
    transfer = read_message(process, deadline(), message);
    if (transfer != Transfer::done || !message) break;
    if (const auto* results = std::get_if<runner::Results>(&*message)) return *results;
    if (const auto* refusal = std::get_if<runner::Refusal>(&*message)) return *refusal;
    if (const auto* lost = std::get_if<runner::Lost>(&*message)) {
      process_.reset();
      throw ProbeLost(lost->reason);
    }
    if (const auto* next = std::get_if<runner::Touching>(&*message)) touching = *next;
    if (const auto* words = std::get_if<runner::LastWords>(&*message)) last_words = words->detail + ", and ";
  }

  const std::optional<Ending> ending =
      transfer == Transfer::closed ? process.wait_until(after(5s)) : std::nullopt;
  process_.reset();
  if (!ending) return Death{touching.entry, {TrialStatus::timeout, "it did not end in time"}, true};
  return Death{touching.entry,
               {TrialStatus::crashed, last_words + "the runner " + to_string(*ending)},
               ending->signal == SIGKILL || ending->signal == SIGABRT};
}

LocalRunner::Answer LocalRunner::measure(runner::Request request) {
  runner::Results all{std::vector<Verdict>(request.entries.size())};
  std::vector<size_t> places(request.entries.size());
  std::iota(places.begin(), places.end(), 0);
  std::set<int64_t> excused;  // The entries that have had one death put down to chance.
  while (true) {
    const std::variant<Answer, Death> outcome = ask(request);
    if (const auto* answer = std::get_if<Answer>(&outcome)) {
      const auto* results = std::get_if<runner::Results>(answer);
      if (results == nullptr) return *answer;
      for (size_t i = 0; i < places.size(); ++i) all.verdicts[places[i]] = results->verdicts.at(i);
      return all;
    }
    const auto& [entry, verdict, may_be_chance] = std::get<Death>(outcome);
    const int64_t place = entry == runner::kWorkload ? -1 : static_cast<int64_t>(places.at(entry));
    if (may_be_chance && excused.insert(place).second) continue;
    if (entry == runner::kWorkload ||
        (entry == 0 && std::holds_alternative<runner::Library>(request.entries[0]))) {
      return runner::Refusal{"the reference failed: " + verdict.detail};
    }
    all.verdicts[places.at(entry)] = verdict;
    places.erase(places.begin() + entry);
    request.entries.erase(request.entries.begin() + entry);
  }
}

}  // namespace hone
