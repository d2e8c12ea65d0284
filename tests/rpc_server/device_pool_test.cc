#include "rpc_server/device_pool.h"

#include "tests/kit/errors.h"

namespace hone::test {
namespace {

// Answers every order with this cost, or with none, dies on it.
struct FakeAgent : AgentLink {
  DevicePool* pool = nullptr;
  DevicePool::Agent* self = nullptr;
  std::optional<double> cost;

  bool send(const v1::ServerMessage& /*message*/) override {
    if (!cost) {
      pool->remove(*self);
      return false;
    }
    v1::AgentMessage answer;
    v1::Verdict& verdict = *answer.mutable_measured()->add_verdicts();
    verdict.set_status("ok");
    verdict.set_cost(*cost);
    pool->hear(*self, answer);
    return true;
  }
  void hang_up() override {}
};

class Pool : public testing::Test {
 protected:
  void connect(const std::string& key, std::optional<double> cost) {
    v1::Hello hello;
    hello.set_name("box");
    hello.mutable_device()->set_key(key);
    const auto agent = std::make_shared<FakeAgent>();
    agent->pool = &pool;
    agent->cost = cost;
    agent->self = pool.add(hello, agent).get();
  }

  Delivery measure(const std::string& key) {
    Order order;
    order.measure.add_candidates("code");
    return pool.measure(key, order, 0.2, {});
  }

  DevicePool pool;
};

TEST_F(Pool, AnOrderGoesToItsKey) {
  connect("a", 1);
  connect("b", 2);
  EXPECT_EQ(measure("b").measured.verdicts.at(0).cost, 2);
  EXPECT_EQ(measure("b").agent, "box-2");
  EXPECT_THAT([&] { measure("c"); }, throws(Fault::failure, "no device with the key c"));
}

TEST_F(Pool, ALostAgentOrAnImpossibleResultIsMeasuredAgain) {
  connect("a", {});
  connect("a", -1);
  connect("a", 3);
  EXPECT_EQ(measure("a").measured.verdicts.at(0).cost, 3);
  EXPECT_EQ(pool.statuses().size(), 1);
}

TEST_F(Pool, AnOrderThatKillsDevicesIsGivenUp) {
  for (int i = 0; i < 5; ++i) connect("a", {});
  EXPECT_THAT(measure("a").measured.refusal, testing::HasSubstr("3 devices were lost"));
  EXPECT_EQ(pool.statuses().size(), 2);
}

}  // namespace
}  // namespace hone::test
