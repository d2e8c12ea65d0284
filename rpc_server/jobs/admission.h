// Inside the server: which queued jobs may start.
//
// So many run at once. The next is the one of the highest priority, then of the user who has the fewest
// running, then the oldest. Beyond the limit a job starts if its user has none running of at least its
// priority, or if no job has its devices, so that no pile of jobs shuts another user or key out.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <stop_token>
#include <string>

namespace hone {

class Admission {
  struct Entry {
    std::string user;
    int64_t priority = 0;
    std::string key;
    bool is_running = false;
  };

 public:
  // A job's place, first in the queue and then among those that run.
  class Ticket {
   public:
    Ticket(Admission& admission, const std::string& user, int64_t priority, const std::string& key = {});
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket();

    bool is_admitted() const;
    void wait(const std::stop_token& stop) const;  // Throws on a stop.

   private:
    Admission& admission_;
    std::list<Entry>::iterator entry_;
  };

  explicit Admission(int64_t most_running) : most_running_(most_running) {}

 private:
  void admit();

  int64_t most_running_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Entry> entries_;
};

}  // namespace hone
