// Inside the server: fair-share scheduling of one key's devices among jobs.
//
// A free device goes to the job with the highest priority. Ties go to the user who holds the fewest of the
// key's devices, and then to the one with the least recent device time. The same two rules choose among a
// user's jobs.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <tuple>

namespace hone {

class Turns {
 public:
  // The number of devices held, and past device time, which decays exponentially from `counted_at`.
  struct Usage {
    int64_t held = 0;
    double seconds = 0;
    double counted_at = 0;
  };

  struct Share {
    std::string user;
    int64_t priority = 0;
    Usage usage;
    bool has_asked = false;
  };

  using Rank = std::tuple<int64_t, int64_t, double, int64_t, double>;

  // Adds a job. The reference stays valid until `leave`.
  Share& join(const std::string& user, int64_t priority);
  void leave(const Share& share);
  bool is_wanted() const { return !shares_.empty(); }

  // Times are seconds on one clock.
  Rank rank(const Share& share, double now) const;  // The lowest goes first.
  void take(Share& share);
  void give_back(Share& share, double since, double now);

  // How many free devices this job must leave alone: one for each higher-priority job that has asked before
  // and holds none, because such a job is compiling and will ask again.
  int64_t reserved_from(const Share& share) const;

 private:
  std::list<Share> shares_;
  std::map<std::string, Usage> users_;
};

}  // namespace hone
