#include "rpc_server/devices/turns.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace hone {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;

struct Hungry {
  Turns::Share* share;
  double order_seconds;
};

// Each job's part of one device's time, when all always have an order waiting.
std::vector<double> parts_of(Turns& turns, const std::vector<Hungry>& jobs, double from, double to) {
  std::vector<double> parts(jobs.size());
  for (double now = from; now < to;) {
    const auto next =
        std::ranges::min_element(jobs, {}, [&](const Hungry& job) { return turns.rank(*job.share, now); });
    turns.take(*next->share);
    turns.give_back(*next->share, now, now + next->order_seconds);
    now += next->order_seconds;
    parts[next - jobs.begin()] += next->order_seconds / (to - from);
  }
  return parts;
}

auto about(double part) { return DoubleNear(part, 0.04); }

TEST(Turns, UsersGetEqualTimeWhateverTheirJobsAndOrders) {
  Turns turns;
  const std::vector<Hungry> jobs{
      {&turns.join("a", 0), 0.5}, {&turns.join("a", 0), 0.2}, {&turns.join("b", 0), 0.05}};
  EXPECT_THAT(parts_of(turns, jobs, 0, 600), ElementsAre(about(0.25), about(0.25), about(0.5)));
}

TEST(Turns, ANewcomerIsNotOwedThePast) {
  Turns turns;
  std::vector<Hungry> jobs{{&turns.join("a", 0), 0.2}};
  parts_of(turns, jobs, 0, 3600);
  jobs.push_back({&turns.join("b", 0), 0.2});
  EXPECT_THAT(parts_of(turns, jobs, 3600, 3720), ElementsAre(about(0.5), about(0.5)));
}

TEST(Turns, ManyDevicesAreSplitByUser) {
  Turns turns;
  const std::vector shares{&turns.join("a", 0), &turns.join("a", 0), &turns.join("a", 0),
                           &turns.join("b", 0)};
  for (int device = 0; device < 12; ++device)
    turns.take(
        **std::ranges::min_element(shares, {}, [&](const auto* share) { return turns.rank(*share, 0); }));
  EXPECT_EQ(shares[0]->usage.held, 2);
  EXPECT_EQ(shares[3]->usage.held, 6);
}

TEST(Turns, AHigherPriorityGoesFirstAndKeepsADeviceWhileItCompiles) {
  Turns turns;
  Turns::Share& low = turns.join("a", 0);
  Turns::Share& high = turns.join("b", 1);
  EXPECT_THAT(parts_of(turns, {{&low, 1}, {&high, 1}}, 0, 100), ElementsAre(0, about(1)));
  EXPECT_EQ(turns.reserved_from(low), 0);
  high.has_asked = low.has_asked = true;
  EXPECT_EQ(turns.reserved_from(low), 1);
  EXPECT_EQ(turns.reserved_from(high), 0);
  turns.take(high);
  EXPECT_EQ(turns.reserved_from(low), 0);
}

}  // namespace
}  // namespace hone
