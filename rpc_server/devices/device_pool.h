// Inside the server: the agents that are connected, and the leases by which jobs take them one at a time.
#pragma once

#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <thread>

#include "rpc_server/devices/connected_agent.h"
#include "rpc_server/devices/turns.h"
#include "rpc_server/limits.h"

namespace hone {

struct Order {
  v1::Measure measure;
  std::map<std::string, std::filesystem::path> files;  // The libraries that it names.
  double least_flop = 0;                               // That one run of a candidate takes.
  bool first_has_passed = false;
  bool has_drafts = false;  // Code from builders, which is doubted before any device is.

  // It travels as `file`, and its symbols start with `name`.
  // With the number of its `steps`, its verdict has their costs.
  void add_library(const std::string& file, const std::filesystem::path& path, const std::string& name,
                   int64_t steps = 0);
};

class DevicePool {
 public:
  class Claim;

  // What the thread that reads an agent's messages must do next.
  struct Duty {
    bool dismiss = false;
    uint64_t self_test = 0;  // If not 0, the lease to send one under.
  };

  struct LeaseCounts {
    int64_t answered = 0;
    int64_t lost = 0;
  };

  explicit DevicePool(const Limits& limits);

  // A name that another agent has gets a number.
  std::shared_ptr<ConnectedAgent> add(const v1::Hello& hello, std::shared_ptr<AgentLink> link);
  Duty hear(ConnectedAgent& agent, const v1::AgentMessage& message);
  void remove(ConnectedAgent& agent);

  // What jobs find out about an agent. Its name keeps its faults when it connects again.
  void blame(const std::string& name, const std::string& fault);  // Three in a row quarantine it.
  void doubt(const std::string& name);                            // It must pass a self-test again.
  void vouch_for(const std::string& name);

  std::set<std::string> usable_keys() const;       // Those with an agent that is not in quarantine.
  std::vector<v1::DeviceStatus> statuses() const;  // Of those that are connected.
  std::vector<v1::DeviceStatus> departed()
      const;  // The last thousand that left in the past week, and have not come back.
  LeaseCounts lease_counts() const;

 private:
  struct Waiter;

  // One key's agents, and those who want them.
  struct Group {
    std::list<std::shared_ptr<ConnectedAgent>> agents;
    std::list<Waiter*> waiters;
    Turns turns;

    bool is_usable() const;
  };

  struct Record {
    int faults = 0;
    int quarantines = 0;
    std::string reason;
    Deadline until;
  };

  ConnectedAgent* find(const std::string& name) const;
  void drop(ConnectedAgent& agent, const std::string& reason = "its connection ended");
  void assign(Group& group);
  uint64_t open_lease(ConnectedAgent& agent);
  void watch();

  Limits limits_;
  mutable std::mutex mutex_;
  std::map<std::string, Group> groups_;
  std::map<std::string, std::shared_ptr<ConnectedAgent>> agents_;  // By name, as the records are.
  std::map<std::string, Record> records_;
  std::list<std::pair<Deadline, v1::DeviceStatus>> departed_;  // Oldest first, with when each is forgotten.
  uint64_t last_lease_ = 0;
  LeaseCounts lease_counts_;
  std::jthread watchdog_;
};

struct Claimant {
  std::string job;
  std::string user;
  int64_t priority = 0;
  std::string key;
  int64_t threads = 1;
  double patience_seconds = 0;        // For a key that has no usable device.
  std::function<void()> on_shortage;  // Called under the pool's lock when such a wait starts. May be empty.
};

// A job's place in the queue for a key's devices. Any of its threads may use it.
class DevicePool::Claim {
 public:
  struct Attempt {
    std::string agent;
    std::optional<v1::Measured> answer;  // Nothing if the agent was lost.
    bool has_accelerator = false;
    bool was_started = false;
  };

  Claim(DevicePool& pool, Claimant claimant);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim();

  // Waits for a device, and sends it the order. It takes one of `avoid` only if the key has no other. Throws
  // when its patience ends, and on a stop.
  Attempt attempt(const Order& order, const std::set<std::string>& avoid, const std::stop_token& stop);

  // Whether a device that is not one of these could take the job's orders.
  bool has_others(const std::set<std::string>& names) const;

  // How many orders are worth having under way: measured, queued or being compiled.
  int64_t width(int64_t compiling_cores) const;
  // The time in which it wanted a device and had none, or all its work waited for a machine lock.
  double waited_seconds() const;
  // Changes in how many of the job's builds wait for the machine lock, and how many hold it.
  void count_builds(int64_t waiting, int64_t holding);

  DevicePool& pool() const { return pool_; }

 private:
  friend class DevicePool;

  std::shared_ptr<ConnectedAgent> acquire(const std::set<std::string>& avoid, const std::stop_token& stop);
  void release(ConnectedAgent& agent, double since);
  void count_waiting(int64_t change);
  void await_answer(ConnectedAgent& agent, std::unique_lock<std::mutex>& lock, const std::stop_token& stop);

  DevicePool& pool_;
  Claimant who_;
  Group* group_;
  Turns::Share* share_;
  int64_t waiting_ = 0;
  int64_t locked_out_devices_ = 0;
  int64_t locked_out_builds_ = 0;
  int64_t running_builds_ = 0;
  double waited_ = 0;
  std::optional<double> starved_since_;
};

// Inside the pool: an order that waits for a device.
struct DevicePool::Waiter {
  Claim& claim;
  const std::set<std::string>& avoid;
  std::shared_ptr<ConnectedAgent> granted;
  std::condition_variable_any changed;
};

}  // namespace hone
