#include "rpc_server/devices/turns.h"

#include <algorithm>
#include <cmath>

namespace hone {
namespace {

// The half-life of past usage. It roughly bounds how long a new user has the devices to itself.
constexpr double kHalfLifeSeconds = 5;

double recent_seconds(const Turns::Usage& usage, double now) {
  return usage.seconds * std::exp2(std::min(usage.counted_at - now, 0.0) / kHalfLifeSeconds);
}

}  // namespace

Turns::Share& Turns::join(const std::string& user, int64_t priority) {
  users_.try_emplace(user);
  return shares_.emplace_back(Share{user, priority});
}

void Turns::leave(const Share& share) {
  if (std::ranges::count(shares_, share.user, &Share::user) == 1) users_.erase(share.user);
  shares_.remove_if([&](const Share& other) { return &other == &share; });
}

Turns::Rank Turns::rank(const Share& share, double now) const {
  const Usage& user = users_.at(share.user);
  return {-share.priority, user.held, recent_seconds(user, now), share.usage.held,
          recent_seconds(share.usage, now)};
}

void Turns::take(Share& share) {
  ++share.usage.held;
  ++users_.at(share.user).held;
}

void Turns::give_back(Share& share, double since, double now) {
  for (Usage* usage : {&share.usage, &users_.at(share.user)})
    *usage = {usage->held - 1, recent_seconds(*usage, now) + now - since, now};
}

int64_t Turns::reserved_from(const Share& share) const {
  return std::ranges::count_if(shares_, [&](const Share& other) {
    return other.priority > share.priority && other.has_asked && other.usage.held == 0;
  });
}

}  // namespace hone
