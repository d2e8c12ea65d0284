// The device pool, from a job's side.
#include <spdlog/spdlog.h>

#include <algorithm>

#include "proto/file_chunks.h"
#include "rpc_server/devices/device_pool.h"
#include "support/error.h"
#include "support/sleep.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

void send_order(AgentLink& link, const Order& order, uint64_t lease, const std::stop_token& stop) {
  v1::ServerMessage message;
  for (const auto& [name, file] : order.files) {
    const bool sent = send_file(file, name, [&](const v1::FileChunk& chunk) {
      if (stop.stop_requested()) throw interruption();
      *message.mutable_chunk() = chunk;
      return link.send(message);
    });
    if (!sent) return;
  }
  *message.mutable_measure() = order.measure;
  message.mutable_measure()->set_lease(lease);
  link.send(message);
}

}  // namespace

void Order::add_library(const std::string& file, const std::filesystem::path& path, const std::string& name,
                        int64_t steps) {
  files[file] = path;
  v1::LibraryFile& library = *measure.add_libraries();
  library.set_file(file);
  library.set_name(name);
  library.set_steps(static_cast<int32_t>(steps));
}

DevicePool::Claim::Claim(DevicePool& pool, Claimant claimant) : pool_(pool), who_(std::move(claimant)) {
  const std::scoped_lock lock(pool_.mutex_);
  group_ = &pool_.groups_[who_.key];
  share_ = &group_->turns.join(who_.user, who_.priority);
}

DevicePool::Claim::~Claim() {
  const std::scoped_lock lock(pool_.mutex_);
  group_->turns.leave(*share_);
  pool_.assign(*group_);
}

void DevicePool::Claim::count_waiting(int64_t change) {
  const double now = steady_seconds();
  waited_ += now - starved_since_.value_or(now);
  waiting_ += change;
  const int64_t held = share_->usage.held;
  // Time spent waiting for a machine lock counts as waiting only if none of the job's own builds or timings
  // is running, since one of those may hold the lock.
  const bool is_locked_out =
      locked_out_devices_ + locked_out_builds_ > 0 && held == locked_out_devices_ && running_builds_ == 0;
  starved_since_ = (waiting_ > 0 && held == 0) || is_locked_out ? std::optional(now) : std::nullopt;
}

void DevicePool::Claim::count_builds(int64_t waiting, int64_t holding) {
  const std::scoped_lock lock(pool_.mutex_);
  locked_out_builds_ += waiting;
  running_builds_ += holding;
  count_waiting(0);
}

double DevicePool::Claim::waited_seconds() const {
  const std::scoped_lock lock(pool_.mutex_);
  const double now = steady_seconds();
  return waited_ + now - starved_since_.value_or(now);
}

bool DevicePool::Claim::has_others(const std::set<std::string>& names) const {
  const std::scoped_lock lock(pool_.mutex_);
  return std::ranges::any_of(group_->agents, [&](const auto& agent) {
    return agent->quarantine.empty() && !names.contains(agent->name);
  });
}

// How many measurement requests the job should have under way: one for each device that it holds or that is
// free, and a next one for each that it is using, unless compiling would disturb that device's timings.
// Requests beyond what the cores can compile would only go stale, so those ahead are capped.
int64_t DevicePool::Claim::width(int64_t compiling_cores) const {
  const int64_t most_ahead = std::max<int64_t>(8, compiling_cores);
  const std::scoped_lock lock(pool_.mutex_);
  int64_t ahead = 0;
  for (const auto& agent : group_->agents)
    ahead += agent->is_free() || (agent->job == who_.job && !agent->shares_cores) ? 1 : 0;
  return std::max<int64_t>(share_->usage.held + std::min(ahead, most_ahead), 1);
}

std::shared_ptr<ConnectedAgent> DevicePool::Claim::acquire(const std::set<std::string>& avoid,
                                                           const std::stop_token& stop) {
  std::unique_lock lock(pool_.mutex_);
  Waiter waiter{*this, avoid};
  share_->has_asked = true;
  group_->waiters.push_back(&waiter);
  count_waiting(1);
  pool_.assign(*group_);
  bool is_short = false;
  for (Deadline deadline = after(who_.patience_seconds); !waiter.changed.wait_for(lock, stop, 500ms, [&] {
         return waiter.granted != nullptr;
       }) && !stop.stop_requested() && after(0s) < deadline;) {
    const bool was_short = std::exchange(is_short, !group_->is_usable());
    if (!is_short) deadline = after(who_.patience_seconds + 1);
    if (is_short && !was_short && who_.on_shortage) who_.on_shortage();
  }
  group_->waiters.remove(&waiter);
  count_waiting(-1);
  if (waiter.granted) return waiter.granted;
  if (stop.stop_requested()) throw interruption();
  std::string message = "no device with the key " + who_.key + " is connected";
  if (!group_->agents.empty())
    message +=
        " but in quarantine; " + group_->agents.front()->name + ": " + group_->agents.front()->quarantine;
  throw failure(message);
}

void DevicePool::Claim::release(ConnectedAgent& agent, double since) {
  agent.is_held = false;
  agent.job.clear();
  agent.freed_at = after(0s);
  group_->turns.give_back(*share_, since, steady_seconds());
  count_waiting(0);
  pool_.assign(*group_);
}

void DevicePool::Claim::await_answer(ConnectedAgent& agent, std::unique_lock<std::mutex>& lock,
                                     const std::stop_token& stop) {
  const auto has_ended = [&] { return agent.answer || !agent.connected || stop.stop_requested(); };
  while (!has_ended()) {
    const bool is_locked_out = agent.is_locked_out();
    locked_out_devices_ += is_locked_out ? 1 : 0;
    count_waiting(0);
    agent.answered.wait(lock, stop, [&] { return has_ended() || agent.is_locked_out() != is_locked_out; });
    locked_out_devices_ -= is_locked_out ? 1 : 0;
  }
}

DevicePool::Claim::Attempt DevicePool::Claim::attempt(const Order& order, const std::set<std::string>& avoid,
                                                      const std::stop_token& stop) {
  const std::shared_ptr<ConnectedAgent> agent = acquire(avoid, stop);
  const double since = steady_seconds();
  std::unique_lock lock(pool_.mutex_);
  const uint64_t lease = pool_.open_lease(*agent);
  lock.unlock();
  spdlog::debug("lease {}: agent {} measures for job {}", lease, agent->name, who_.job);
  try {
    send_order(*agent->link, order, lease, stop);
  } catch (...) {
    // The agent may have received part of the request, so it is disconnected and starts afresh.
    lock.lock();
    pool_.drop(*agent);
    release(*agent, since);
    throw;
  }
  lock.lock();
  await_answer(*agent, lock, stop);
  Attempt result{agent->name, std::exchange(agent->answer, {}), !agent->hello.device().accelerator().empty(),
                 agent->started_lease == lease};
  release(*agent, since);
  if (stop.stop_requested()) throw interruption();
  ++(result.answer ? pool_.lease_counts_.answered : pool_.lease_counts_.lost);
  return result;
}

}  // namespace hone
