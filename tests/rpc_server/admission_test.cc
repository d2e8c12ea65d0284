#include "rpc_server/jobs/admission.h"

#include <gtest/gtest.h>

#include <optional>

namespace hone {
namespace {

using Ticket = Admission::Ticket;

TEST(Admission, TheNextIsByPriorityAndThenByAge) {
  Admission admission(1);
  std::optional<Ticket> first(std::in_place, admission, "a", 9);
  const Ticket old(admission, "a", 0);
  const Ticket young(admission, "a", 0);
  std::optional<Ticket> urgent(std::in_place, admission, "a", 5);
  EXPECT_TRUE(first->is_admitted());
  EXPECT_FALSE(urgent->is_admitted());
  first.reset();
  EXPECT_TRUE(urgent->is_admitted());
  EXPECT_FALSE(old.is_admitted());
  urgent.reset();
  EXPECT_TRUE(old.is_admitted());
  EXPECT_FALSE(young.is_admitted());
}

TEST(Admission, APileOfJobsShutsOutNeitherAnotherUserNorAnUrgentJob) {
  Admission admission(1);
  const Ticket running(admission, "a", 0);
  const Ticket piled(admission, "a", 0);
  const Ticket other(admission, "b", 0);
  const Ticket others_second(admission, "b", 0);
  const Ticket urgent(admission, "a", 1);
  EXPECT_TRUE(Ticket(admission, "a", 0, "another key").is_admitted());
  EXPECT_FALSE(piled.is_admitted());
  EXPECT_TRUE(other.is_admitted());
  EXPECT_FALSE(others_second.is_admitted());
  EXPECT_TRUE(urgent.is_admitted());
}

}  // namespace
}  // namespace hone
