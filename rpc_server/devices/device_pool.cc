#include "rpc_server/devices/device_pool.h"

#include <fmt/chrono.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "rpc_server/watchdog.h"
#include "support/host.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

// A lease's time limit, far beyond the runner's own. It catches an agent that hangs but still sends
// heartbeats.
constexpr auto kLongestLease = 30min;

constexpr int kFaultsToQuarantine = 3;
constexpr int kMostDoublings = 7;

constexpr size_t kMostDeparted = 1000;
constexpr std::chrono::weeks kListedAfterLeaving{1};

}  // namespace

bool DevicePool::Group::is_usable() const {
  return std::ranges::any_of(agents, [](const auto& agent) { return agent->quarantine.empty(); });
}

DevicePool::DevicePool(const Limits& limits)
    : limits_(limits), watchdog_(start_watchdog(limits, [this] { watch(); })) {}

ConnectedAgent* DevicePool::find(const std::string& name) const {
  const auto entry = agents_.find(name);
  return entry == agents_.end() ? nullptr : entry->second.get();
}

std::shared_ptr<ConnectedAgent> DevicePool::add(const v1::Hello& hello, std::shared_ptr<AgentLink> link) {
  static const std::string kThisMachine = machine_identity();
  const std::scoped_lock lock(mutex_);
  const auto earlier = std::ranges::find_if(agents_, [&](const auto& entry) {
    return !hello.instance().empty() && entry.second->hello.instance() == hello.instance();
  });
  if (earlier != agents_.end()) drop(*earlier->second);

  const auto agent = std::make_shared<ConnectedAgent>();
  agent->name = hello.name();
  for (int number = 2; agents_.contains(agent->name); ++number)
    agent->name = hello.name() + "-" + std::to_string(number);
  departed_.remove_if([&](const auto& entry) { return entry.second.name() == agent->name; });
  agent->hello = hello;
  agent->link = std::move(link);
  agent->shares_cores = hello.machine() == kThisMachine;
  agent->silent_at = after(limits_.silence_seconds);
  spdlog::info("agent {} connected, with the key {}", agent->name, hello.device().key());
  if (const auto record = records_.find(agent->name);
      record != records_.end() && record->second.until > after(0s))
    agent->suspend(record->second.until, record->second.reason);
  groups_[hello.device().key()].agents.push_back(agent);
  return agents_[agent->name] = agent;
}

uint64_t DevicePool::open_lease(ConnectedAgent& agent) {
  agent.answer.reset();
  agent.lease_ends = after(kLongestLease);
  return agent.lease = ++last_lease_;
}

DevicePool::Duty DevicePool::hear(ConnectedAgent& agent, const v1::AgentMessage& message) {
  const std::scoped_lock lock(mutex_);
  if (!agent.connected) return {};
  agent.silent_at = after(limits_.silence_seconds);
  Group& group = groups_.at(agent.hello.device().key());
  agent.hear(message);
  if (agent.is_locked_out()) agent.lease_ends = after(kLongestLease);
  if (message.has_measured() && agent.is_free()) assign(group);

  const bool is_needed = group.turns.is_wanted() && agent.quarantine.empty();
  if (agent.hello.idle_seconds() > 0 && (is_needed || agent.dismissed_at == kNoDeadline))
    agent.dismissed_at = after(agent.hello.idle_seconds());
  if (agent.is_held || agent.lease != 0) return {};
  if (!agent.has_passed && after(0s) >= agent.test_at) {
    agent.is_testing = true;
    return {.self_test = open_lease(agent)};
  }
  if (is_needed || after(0s) < agent.dismissed_at) return {};
  agent.is_dismissed = true;
  drop(agent, "it left when idle");
  return {.dismiss = true};
}

void DevicePool::remove(ConnectedAgent& agent) {
  const std::scoped_lock lock(mutex_);
  drop(agent);
}

void DevicePool::drop(ConnectedAgent& agent, const std::string& reason) {
  if (!std::exchange(agent.connected, false)) return;
  spdlog::info("agent {} left", agent.name);
  if (departed_.size() == kMostDeparted) departed_.pop_front();
  v1::DeviceStatus& status = departed_.emplace_back(after(kListedAfterLeaving), agent.status()).second;
  status.set_state("offline");
  status.set_reason(fmt::format("{} at {:%FT%TZ}", reason, fmt::gmtime(std::time(nullptr))));
  status.clear_job();
  if (!agent.is_dismissed) agent.link->hang_up();
  agent.answered.notify_all();
  const std::shared_ptr<ConnectedAgent> kept = agents_.extract(agent.name).mapped();
  Group& group = groups_.at(agent.hello.device().key());
  group.agents.remove(kept);
  assign(group);
}

void DevicePool::watch() {
  const std::scoped_lock lock(mutex_);
  for (auto entry = agents_.begin(); entry != agents_.end();) {
    ConnectedAgent& agent = *(entry++)->second;
    const bool is_late = agent.lease != 0 && after(0s) > agent.lease_ends;
    if (!is_late && after(0s) < agent.silent_at) continue;
    spdlog::warn("agent {} {}", agent.name, is_late ? "has not answered its lease" : "has gone silent");
    drop(agent, is_late ? "its lease ran out" : "it went silent");
  }
}

void DevicePool::blame(const std::string& name, const std::string& fault) {
  const std::scoped_lock lock(mutex_);
  spdlog::warn("agent {}: {}", name, fault);
  Record& record = records_[name];
  if (++record.faults < kFaultsToQuarantine) return;
  record.reason = std::to_string(record.faults) + " faults in a row, the last: " + fault;
  record.until =
      after(std::ldexp(limits_.quarantine_seconds, std::min(record.quarantines++, kMostDoublings)));
  if (ConnectedAgent* agent = find(name)) {
    agent->suspend(record.until, record.reason);
    assign(groups_.at(agent->hello.device().key()));
  }
}

void DevicePool::doubt(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (ConnectedAgent* agent = find(name); agent != nullptr && agent->has_passed)
    agent->suspend(after(0s), "");
}

void DevicePool::vouch_for(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  records_.erase(name);
}

// Gives free devices to waiting requests, in the order of Turns::rank, longest idle device first. A device
// needs a core for each of the job's threads. If no device has that many, those with the most will do.
void DevicePool::assign(Group& group) {
  while (!group.waiters.empty()) {
    std::vector<std::shared_ptr<ConnectedAgent>> free;
    int64_t most_cores = 0;
    for (const auto& agent : group.agents) {
      if (agent->is_free()) free.push_back(agent);
      if (agent->quarantine.empty())
        most_cores = std::max<int64_t>(most_cores, agent->hello.device().cores());
    }
    std::ranges::sort(free, {}, [](const auto& agent) { return agent->freed_at; });
    const auto choose_for = [&](const Waiter& waiter) -> std::shared_ptr<ConnectedAgent> {
      if (std::ssize(free) <= group.turns.reserved_from(*waiter.claim.share_)) return nullptr;
      const auto fits = [&](const auto& agent) {
        return agent->quarantine.empty() &&
               agent->hello.device().cores() >= std::min(waiter.claim.who_.threads, most_cores);
      };
      const auto is_fresh = [&](const auto& agent) {
        return fits(agent) && !waiter.avoid.contains(agent->name);
      };
      const auto found = std::ranges::any_of(group.agents, is_fresh) ? std::ranges::find_if(free, is_fresh)
                                                                     : std::ranges::find_if(free, fits);
      return found == free.end() ? nullptr : *found;
    };

    const double now = steady_seconds();
    Waiter* first = nullptr;
    std::shared_ptr<ConnectedAgent> chosen;
    for (Waiter* waiter : group.waiters) {
      if (free.empty()) return;
      if (first != nullptr &&
          group.turns.rank(*waiter->claim.share_, now) >= group.turns.rank(*first->claim.share_, now))
        continue;
      if (std::shared_ptr<ConnectedAgent> agent = choose_for(*waiter)) {
        first = waiter;
        chosen = std::move(agent);
      }
    }
    if (first == nullptr) return;
    chosen->is_held = true;
    chosen->job = first->claim.who_.job;
    group.turns.take(*first->claim.share_);
    group.waiters.remove(first);
    first->granted = chosen;
    first->changed.notify_all();
  }
}

std::set<std::string> DevicePool::usable_keys() const {
  const std::scoped_lock lock(mutex_);
  std::set<std::string> keys;
  for (const auto& [key, group] : groups_) {
    if (group.is_usable()) keys.insert(key);
  }
  return keys;
}

std::vector<v1::DeviceStatus> DevicePool::statuses() const {
  const std::scoped_lock lock(mutex_);
  std::vector<v1::DeviceStatus> all;
  for (const auto& entry : agents_) all.push_back(entry.second->status());
  return all;
}

std::vector<v1::DeviceStatus> DevicePool::departed() const {
  const std::scoped_lock lock(mutex_);
  std::vector<v1::DeviceStatus> all;
  for (const auto& [until, status] : departed_) {
    if (after(0s) < until) all.push_back(status);
  }
  return all;
}

DevicePool::LeaseCounts DevicePool::lease_counts() const {
  const std::scoped_lock lock(mutex_);
  return lease_counts_;
}

}  // namespace hone
