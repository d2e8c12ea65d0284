// Inside the server: the connected agents, and their leasing to jobs, one measurement request at a time.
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

// A measurement request for an agent.
struct Order {
  v1::Measure measure;
  std::map<std::string, std::filesystem::path> files;  // The libraries to send first, by file name.
  double least_flop = 0;  // The fewest flop in one run of a candidate, to detect impossibly fast timings.
  // Whether the first candidate has passed its check before, so that a failure is the device's fault.
  bool first_has_passed = false;
  bool has_drafts = false;  // Some code is untrusted, so a bad answer is blamed on it before any device.

  // Adds the library at `path`, which is sent under the name `file`. Its symbols start with `name`. If
  // `steps` is its number of steps rather than 0, its verdict includes each step's cost.
  void add_library(const std::string& file, const std::filesystem::path& path, const std::string& name,
                   int64_t steps = 0);
};

class DevicePool {
 public:
  class Claim;

  // What the thread that reads an agent's messages must do next.
  struct Duty {
    bool dismiss = false;
    uint64_t self_test = 0;  // If not 0, send a self-test with this lease number.
  };

  struct LeaseCounts {
    int64_t answered = 0;
    int64_t lost = 0;
  };

  explicit DevicePool(const Limits& limits);

  // If the agent's name is taken, it gets a suffix such as "-2".
  std::shared_ptr<ConnectedAgent> add(const v1::Hello& hello, std::shared_ptr<AgentLink> link);
  Duty hear(ConnectedAgent& agent, const v1::AgentMessage& message);
  void remove(ConnectedAgent& agent);

  // Jobs' reports on an agent. Its faults are kept by name across reconnects, until `vouch_for` clears them.
  void blame(const std::string& name, const std::string& fault);  // Three in a row quarantine it.
  void doubt(const std::string& name);                            // It must pass a self-test again.
  void vouch_for(const std::string& name);

  std::set<std::string> usable_keys() const;       // Keys with an agent that is not in quarantine.
  std::vector<v1::DeviceStatus> statuses() const;  // The connected agents.
  // The agents that left in the past week and have not come back, up to the last thousand.
  std::vector<v1::DeviceStatus> departed() const;
  LeaseCounts lease_counts() const;

 private:
  struct Waiter;

  // One device key's agents, and the requests that wait for them.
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
  std::map<std::string, std::shared_ptr<ConnectedAgent>> agents_;  // By name, like `records_`.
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
  double patience_seconds = 0;        // How long to wait while the key has no usable device.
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

  // Waits for a device, sends it the request, and waits for the answer. An agent named in `avoid` is used
  // only if the key has no other. Throws on a stop, or once the key has had no usable device for
  // `patience_seconds`.
  Attempt attempt(const Order& order, const std::set<std::string>& avoid, const std::stop_token& stop);

  // Whether the key has an agent outside `names` that is not in quarantine.
  bool has_others(const std::set<std::string>& names) const;

  // How many requests the job should have in flight: being measured, queued or being compiled.
  int64_t width(int64_t compiling_cores) const;
  // The total time in which the job wanted a device and had none, or all its work waited for a machine lock.
  double waited_seconds() const;
  // Adjusts the counts of the job's builds that wait for the machine lock, and that hold it.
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

// Inside the pool: a request that is waiting for a device.
struct DevicePool::Waiter {
  Claim& claim;
  const std::set<std::string>& avoid;
  std::shared_ptr<ConnectedAgent> granted;
  std::condition_variable_any changed;
};

}  // namespace hone
