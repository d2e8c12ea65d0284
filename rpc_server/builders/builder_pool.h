// Inside the server: the builders that are connected, and the candidates that jobs offer them.
//
// A job offers a batch. Each candidate goes to the builder with the most room, and waits if none has any.
// Meanwhile the server's own cores take candidates from the same batch, so with no builder they take all. A
// candidate comes back to the server if its builder gives no code for it, is slow with it, or is the second
// to be lost with it.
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

  // What became of a candidate that a builder answered.
  struct Answer {
    uint64_t builder = 0;
    std::string object;
    std::string error;
  };

  explicit BuilderPool(const Limits& limits);

  // Its code is not what the server's compiler gives. It is sent away, and refused if it dials again.
  void expel(uint64_t builder, const std::string& task);
  // It failed on a candidate that the server then compiled. After three in a row, it sits out a quarantine.
  void blame(uint64_t builder, const std::string& error);

  int64_t cores() const;  // Of those that are not in quarantine.
  std::vector<v1::BuilderStatus> statuses() const;

 private:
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
  std::deque<std::pair<std::string, std::string>> expelled_;  // Their instances, and the reasons.
  uint64_t last_number_ = 0;                                  // Of ids and of leases.
  int64_t demands_ = 0;
  Deadline wanted_at_;
  std::jthread watchdog_;
};

// For as long as one lives, no builder counts as idle.
class BuilderPool::Demand {
 public:
  explicit Demand(BuilderPool& pool);
  Demand(const Demand&) = delete;
  Demand& operator=(const Demand&) = delete;
  ~Demand();

 private:
  BuilderPool& pool_;
};

// One builder's place in the pool. One thread hears it while another sends to it.
class BuilderPool::Connection {
 public:
  // `hang_up` is called under the pool's lock. An instance that was expelled is bad input.
  Connection(BuilderPool& pool, v1::BuilderHello hello, std::function<void()> hang_up);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  const std::string& name() const { return name_; }

  // False once it has been idle for as long as it asked, or has been dropped.
  bool hear(v1::BuilderMessage& message);
  // Nothing on a stop.
  std::optional<v1::Candidate> await_order(const std::stop_token& stop);

 private:
  friend class BuilderPool;

  // As a share of what it may owe.
  double room() const;

  BuilderPool& pool_;
  v1::BuilderHello hello_;
  std::function<void()> hang_up_;
  uint64_t id_ = 0;
  std::string name_;
  Deadline joined_at_ = after(0.0);
  Deadline silent_at_;
  Deadline resting_until_;
  std::string reason_;  // For its quarantine.
  int faults_ = 0;
  int64_t compiled_ = 0;
  std::map<uint64_t, Loan> owed_;  // By lease.
  std::deque<v1::Candidate> unsent_;
  std::condition_variable_any has_order_;
};

// Candidates on offer. Any of a job's threads may use it.
class BuilderPool::Batch {
 public:
  // Each request is a serialised worker::Candidate. Without `for_builders`, only the server takes them.
  Batch(BuilderPool& pool, std::vector<std::string> requests, bool for_builders);
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch();

  bool is_with_builders() const;

  // Waits until there are candidates for the server to take, and gives a token that stops when there are no
  // more. Gives nothing once all are taken or answered. Throws on a stop.
  std::optional<std::stop_token> await_work(const std::stop_token& stop);
  std::optional<size_t> take();

  // Of a candidate that was taken, or of any once `await_work` has given nothing.
  std::optional<Answer>& answer(size_t index) { return items_[index].answer; }

 private:
  friend class BuilderPool;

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
