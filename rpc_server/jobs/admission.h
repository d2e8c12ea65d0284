// Inside the server: which queued jobs may start.
//
// Up to `most_running` jobs run at once. Queued jobs start by highest priority, then by the user with the
// fewest running jobs, then oldest first. A job may exceed the limit if its user has no running job of at
// least its priority, or if no job is running on its device key. So a backlog cannot starve another user or
// key.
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
