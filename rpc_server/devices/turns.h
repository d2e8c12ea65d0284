// Inside the server: which job a key's next free device goes to.
//
// The highest priority goes first. Among equals it is the user who holds the fewest of the key's devices, or
// failing that has had the least of their time lately; and among one user's jobs, likewise.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <string>
#include <tuple>

namespace hone {

class Turns {
 public:
  // Devices held now, and the seconds that they were held, which fade.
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

  // It stays where it is until `leave`.
  Share& join(const std::string& user, int64_t priority);
  void leave(const Share& share);
  bool is_wanted() const { return !shares_.empty(); }

  // Times are seconds on one clock.
  Rank rank(const Share& share, double now) const;  // The lowest goes first.
  void take(Share& share);
  void give_back(Share& share, double since, double now);

  // How many free devices this job must leave alone: one for each job above it that holds none, because that
  // is compiling and will ask again.
  int64_t reserved_from(const Share& share) const;

 private:
  std::list<Share> shares_;
  std::map<std::string, Usage> users_;
};

}  // namespace hone
