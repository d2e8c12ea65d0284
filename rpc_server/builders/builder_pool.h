// Inside the server: the builders that are connected, and the candidates that jobs offer them.
//
// A job offers a batch of candidates. Each goes to the least loaded builder, and waits if all are full.
// Meanwhile the server's own workers take waiting candidates from the same batch, so with no builder they
// take all. For example, an idle builder with 2 cores gets 4 of a batch of 8 at once, and the other 4 go to
// whoever is free first.
//
// A candidate is left to the server if its builder returns no code or is too slow, or if two builders have
// disconnected while they held it.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>

#include "proto/builders.pb.h"
#include "proto/tuning.pb.h"
#include "rpc_server/limits.h"
#include "support/subprocess.h"

namespace hone {

class BuilderPool {
 public:
  class Batch;
  class Connection;
  class Demand;

  // A builder's reply for one candidate.
  struct Answer {
    uint64_t builder = 0;
    std::string object;
    std::string error;
  };

  explicit BuilderPool(const Limits& limits);

  // For a builder whose code differs from the server's: disconnects it, and refuses it if it reconnects.
  void expel(uint64_t builder, const std::string& task);
  // For a builder that failed on a candidate which the server then compiled. Three in a row quarantine it.
  void blame(uint64_t builder, const std::string& error);

  int64_t cores() const;  // The total over the builders that are not in quarantine.
  std::vector<v1::BuilderStatus> statuses() const;

 private:
  // A candidate that a builder has yet to answer.
  struct Loan {
    Batch* batch = nullptr;  // Null once the answer is no longer wanted.
    size_t index = 0;
  };

  void assign();
  void drop(Connection& builder);
  void watch();

  Limits limits_;
  mutable std::mutex mutex_;
  std::map<uint64_t, Connection*> builders_;                  // By id.
  std::list<Batch*> batches_;                                 // Oldest first.
  std::deque<std::pair<std::string, std::string>> expelled_;  // Builders' instance ids, and the reasons.
  uint64_t last_number_ = 0;                                  // Numbers both builders and leases.
  int64_t demands_ = 0;
  Deadline wanted_at_;
  std::jthread watchdog_;
};

// A job holds a Demand once it has a device key to run on. While any exists, no builder counts as idle.
class BuilderPool::Demand {
 public:
  explicit Demand(BuilderPool& pool);
  Demand(const Demand&) = delete;
  Demand& operator=(const Demand&) = delete;
  ~Demand();

 private:
  BuilderPool& pool_;
};

// One builder's connection. One thread calls `hear` while another calls `await_order`.
class BuilderPool::Connection {
 public:
  // `hang_up` is called under the pool's lock. An instance that was expelled is bad input.
  Connection(BuilderPool& pool, v1::BuilderHello hello, std::function<void()> hang_up);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::string& name() const { return name_; }

  // Handles a heartbeat or a compiled candidate. Returns false once the builder has been dropped, or has been
  // idle for its `idle_seconds`.
  bool hear(v1::BuilderMessage& message);
  // Waits for the next candidate to send to the builder. Returns nothing on a stop.
  std::optional<v1::Candidate> await_order(const std::stop_token& stop);

 private:
  friend class BuilderPool;

  // The free fraction of the builder's capacity: 1 when idle, 0 when full or in quarantine.
  double room() const;

  BuilderPool& pool_;
  v1::BuilderHello hello_;
  std::function<void()> hang_up_;
  uint64_t id_ = 0;
  std::string name_;
  Deadline joined_at_ = after(0.0);
  Deadline silent_at_;
  Deadline resting_until_;
  std::string reason_;  // Why it is in quarantine.
  int faults_ = 0;
  int64_t compiled_ = 0;
  std::map<uint64_t, Loan> owed_;  // By lease.
  std::deque<v1::Candidate> unsent_;
  std::condition_variable_any has_order_;
};

// A set of candidates to compile. Any of a job's threads may use it.
class BuilderPool::Batch {
 public:
  // Each request is a serialised worker::Candidate. Without `for_builders`, only the server takes them.
  Batch(BuilderPool& pool, std::vector<std::string> requests, bool for_builders);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  bool is_with_builders() const;

  // Waits until there are candidates for the server to take, and returns a token that is stopped when none
  // are left. Returns nothing once all are taken or answered. Throws on a stop.
  std::optional<std::stop_token> await_work(const std::stop_token& stop);
  std::optional<size_t> take();

  // The builder's reply, if any. Call it only for a candidate that was taken, or after `await_work` has
  // returned nothing.
  std::optional<Answer>& answer(size_t index) { return items_[index].answer; }

 private:
  friend class BuilderPool;

  // A candidate is `open` to anyone, `lent` to a builder, or `returned`, when only the server may take it. It
  // is `settled` once a builder has compiled it, or the server has taken it.
  enum class State : uint8_t { open, lent, returned, settled };

  struct Item {
    std::string request;
    State state = State::open;
    bool was_lost = false;
    Loan* loan = nullptr;
    Deadline due;
    std::optional<Answer> answer;
  };

  bool has(State state) const;
  void set_state(size_t index, State state);

  BuilderPool& pool_;
  std::vector<Item> items_;
  std::stop_source nothing_to_take_;
  std::condition_variable_any changed_;
};

}  // namespace hone
