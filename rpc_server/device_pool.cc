#include "rpc_server/device_pool.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/conversions.h"
#include "proto/file_chunks.h"
#include "support/error.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

// An agent that is silent for so long has frozen, or its link is cut.
constexpr auto kSilence = 20s;

// An order that has lost so many devices may be what kills them.
constexpr int kMostAttempts = 3;

Error interrupted() { return {Fault::interrupted, "interrupted"}; }

tuner::Measured checked(const v1::Measured& message, const v1::Measure& measure) {
  tuner::Measured measured{.refusal = message.refusal()};
  if (!measured.refusal.empty()) return measured;
  if (message.verdicts_size() != measure.candidates_size() + measure.libraries_size())
    throw failure("an answer has the wrong number of results");
  for (const v1::Verdict& verdict : message.verdicts()) measured.verdicts.push_back(from_message(verdict));
  return measured;
}

}  // namespace

struct DevicePool::Agent {
  std::string name;
  v1::DeviceDescription device;
  std::shared_ptr<AgentLink> link;
  Deadline silent_at;
  bool connected = true;
  bool leased = false;
  bool owes_answer = false;  // It may still, after a cancelled job has given up its lease.
  std::optional<v1::Measured> answer;

  bool is_free() const { return !leased && !owes_answer; }
};

std::shared_ptr<DevicePool::Agent> DevicePool::add(const v1::Hello& hello, std::shared_ptr<AgentLink> link) {
  const std::scoped_lock lock(mutex_);
  std::string name = hello.name();
  for (int number = 2; std::ranges::count(agents_, name, &Agent::name) > 0; ++number)
    name = hello.name() + "-" + std::to_string(number);
  spdlog::info("agent {} connected, with the key {}", name, hello.device().key());
  changed_.notify_all();
  return agents_.emplace_back(
      std::make_shared<Agent>(Agent{name, hello.device(), std::move(link), after(kSilence)}));
}

void DevicePool::hear(Agent& agent, const v1::AgentMessage& message) {
  const std::scoped_lock lock(mutex_);
  agent.silent_at = after(kSilence);
  if (!message.has_measured() || !std::exchange(agent.owes_answer, false)) return;
  agent.answer = message.measured();
  changed_.notify_all();
}

void DevicePool::remove(Agent& agent) {
  const std::scoped_lock lock(mutex_);
  if (!std::exchange(agent.connected, false)) return;
  spdlog::info("agent {} left", agent.name);
  agents_.remove_if([&](const auto& other) { return other.get() == &agent; });
  changed_.notify_all();
}

std::vector<db::Device> DevicePool::devices() const {
  const std::scoped_lock lock(mutex_);
  std::vector<db::Device> found;
  for (const auto& agent : agents_) {
    const v1::DeviceDescription& device = agent->device;
    if (std::ranges::count(found, device.key(), &db::Device::key) == 0)
      found.push_back({device.key(), device.hardware(), device.target(), device.cores()});
  }
  return found;
}

std::vector<v1::DeviceStatus> DevicePool::statuses() const {
  const std::scoped_lock lock(mutex_);
  std::vector<v1::DeviceStatus> all;
  for (const auto& agent : agents_) {
    v1::DeviceStatus& status = all.emplace_back();
    status.set_name(agent->name);
    *status.mutable_device() = agent->device;
    status.set_state(agent->is_free() ? "idle" : "busy");
  }
  return all;
}

std::shared_ptr<DevicePool::Agent> DevicePool::lease(const std::string& key, double patience_seconds,
                                                     const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto ticket = queue_.insert(queue_.end(), key);
  std::shared_ptr<Agent> found;
  for (Deadline deadline = after(patience_seconds); !stop.stop_requested() && after(0s) < deadline;
       changed_.wait_for(lock, 100ms)) {
    for (const auto& agent : agents_) {
      if (agent->device.key() != key) continue;
      deadline = after(patience_seconds);
      if (after(0s) > agent->silent_at) {
        agent->link->hang_up();
      } else if (!found && agent->is_free() && std::ranges::find(queue_, key) == ticket) {
        found = agent;
      }
    }
    if (found) break;
  }
  queue_.erase(ticket);
  changed_.notify_all();
  if (!found)
    throw stop.stop_requested() ? interrupted() : failure("no device with the key " + key + " is connected");
  found->leased = found->owes_answer = true;
  found->answer.reset();
  return found;
}

std::optional<tuner::Measured> DevicePool::carry_out(Agent& agent, const Order& order,
                                                     const std::stop_token& stop) {
  v1::ServerMessage message;
  for (const auto& [name, file] : order.files) {
    send_file(file, name, [&](const v1::FileChunk& chunk) {
      *message.mutable_chunk() = chunk;
      return agent.link->send(message);
    });
  }
  *message.mutable_measure() = order.measure;
  agent.link->send(message);

  std::unique_lock lock(mutex_);
  while (agent.connected && !agent.answer && !stop.stop_requested() && after(0s) < agent.silent_at)
    changed_.wait_for(lock, 100ms);
  agent.leased = false;
  changed_.notify_all();
  if (stop.stop_requested()) throw interrupted();
  try {
    if (agent.answer) return checked(*agent.answer, order.measure);
    if (agent.connected) spdlog::warn("agent {} has gone silent", agent.name);
  } catch (const Error& error) {
    spdlog::warn("agent {} is dropped: {}", agent.name, error.what());
  }
  agent.link->hang_up();
  lock.unlock();
  remove(agent);
  return {};
}

Delivery DevicePool::measure(const std::string& key, const Order& order, double patience_seconds,
                             const std::stop_token& stop) {
  Delivery delivery;
  for (int attempt = 0; attempt < kMostAttempts; ++attempt) {
    const double start = tuner::steady_seconds();
    const std::shared_ptr<Agent> agent = lease(key, patience_seconds, stop);
    delivery.waited_seconds += tuner::steady_seconds() - start;
    delivery.agent = agent->name;
    if (std::optional<tuner::Measured> measured = carry_out(*agent, order, stop)) {
      delivery.measured = std::move(*measured);
      return delivery;
    }
  }
  delivery.measured.refusal = std::to_string(kMostAttempts) + " devices were lost while they measured it";
  return delivery;
}

}  // namespace hone
