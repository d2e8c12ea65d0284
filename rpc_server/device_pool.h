// Inside this folder: the agents that are connected. Each takes one measurement at a time.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>

#include "db/records.h"
#include "proto/agents.pb.h"
#include "proto/tuning.pb.h"
#include "support/subprocess.h"
#include "tuner/tuner.h"

namespace hone {

// The way to one agent. Its functions may be called from any thread, also after the connection has ended.
class AgentLink {
 public:
  virtual ~AgentLink() = default;
  virtual bool send(const v1::ServerMessage& message) = 0;
  virtual void hang_up() = 0;
};

struct Order {
  v1::Measure measure;
  std::map<std::string, std::filesystem::path> files;  // The libraries that it names.
};

struct Delivery {
  std::string agent;
  tuner::Measured measured;
  double waited_seconds = 0;  // For a device to be free.
};

class DevicePool {
 public:
  struct Agent;

  // A name that is taken gets a number.
  std::shared_ptr<Agent> add(const v1::Hello& hello, std::shared_ptr<AgentLink> link);
  void hear(Agent& agent, const v1::AgentMessage& message);
  void remove(Agent& agent);

  // Those that are connected, one for each key.
  std::vector<db::Device> devices() const;
  std::vector<v1::DeviceStatus> statuses() const;

  // Measures on a device of the key, in turn with other callers, and on another if that one is lost. Throws
  // if none is connected for `patience_seconds`, or on a stop.
  Delivery measure(const std::string& key, const Order& order, double patience_seconds,
                   const std::stop_token& stop);

 private:
  std::shared_ptr<Agent> lease(const std::string& key, double patience_seconds, const std::stop_token& stop);
  std::optional<tuner::Measured> carry_out(Agent& agent, const Order& order, const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<std::shared_ptr<Agent>> agents_;
  std::list<std::string> queue_;  // The key that each waiting caller wants.
};

}  // namespace hone
