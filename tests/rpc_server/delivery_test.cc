// Orders through the device pool, to agents that answer at once.
#include "rpc_server/devices/delivery.h"

#include <algorithm>
#include <cmath>

#include "support/host.h"
#include "support/machine_lock.h"
#include "support/sleep.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Says whether the agent lives to send its answer.
using Conduct = std::function<bool(const v1::Measure& order, v1::Measured& answer)>;

bool behaves(const v1::Measure& /*order*/, v1::Measured& /*answer*/) { return true; }
bool dies(const v1::Measure& /*order*/, v1::Measured& /*answer*/) { return false; }

// A candidate's cost is its length. One that dies connects again at once.
struct FakeAgent : AgentLink, std::enable_shared_from_this<FakeAgent> {
  DevicePool* pool = nullptr;
  v1::Hello hello;
  Conduct conduct;
  double pace = 1;
  bool is_mute = false;
  bool is_cut_off = false;
  std::atomic<int> orders = 0;
  ConnectedAgent* self = nullptr;

  void connect() {
    self = pool->add(hello, shared_from_this()).get();
    tell({});
  }

  void tell(const v1::AgentMessage& message) {
    const uint64_t lease = pool->hear(*self, message).self_test;
    if (lease == 0) return;
    v1::AgentMessage passed;
    passed.mutable_measured()->set_lease(lease);
    for (const char* status : {"ok", "wrong_result"}) {
      v1::Verdict& verdict = *passed.mutable_measured()->add_verdicts();
      verdict.set_status(status);
      verdict.set_cost(1);
    }
    pool->hear(*self, passed);
  }

  bool send(const v1::ServerMessage& message) override {
    ++orders;
    if (is_mute) return true;
    v1::AgentMessage reply;
    reply.mutable_heartbeat()->set_lease(message.measure().lease());
    if (!is_cut_off) tell(reply);
    v1::Measured& answer = *reply.mutable_measured();
    answer.set_lease(message.measure().lease());
    for (const std::string& code : message.measure().candidates()) {
      v1::Verdict& verdict = *answer.add_verdicts();
      verdict.set_status("ok");
      verdict.set_cost(pace * static_cast<double>(code.size()));
    }
    if (conduct(message.measure(), answer)) {
      tell(reply);
    } else {
      connect();
    }
    return true;
  }
  void hang_up() override {}
};

class Delivery : public testing::Test {
 protected:
  FakeAgent& connect(const std::string& name, Conduct conduct, const std::string& key = "key",
                     int cores = 1) {
    FakeAgent& agent = *agents.emplace_back(std::make_shared<FakeAgent>());
    agent.pool = &pool;
    agent.conduct = std::move(conduct);
    agent.hello.set_name(name);
    agent.hello.set_instance(std::to_string(agents.size()));
    agent.hello.mutable_device()->set_key(key);
    agent.hello.mutable_device()->set_cores(cores);
    agent.connect();
    return agent;
  }

  static Order order_of(const std::vector<std::string>& candidates) {
    Order order;
    order.measure.set_threads(1);
    order.measure.mutable_candidates()->Add(candidates.begin(), candidates.end());
    return order;
  }

  tuner::Measured measure(const std::vector<std::string>& candidates = {"code"},
                          const std::string& key = "key", int64_t threads = 1) {
    DevicePool::Claim claim(pool, {.key = key, .threads = threads, .patience_seconds = 0.2});
    return deliver(claim, order_of(candidates), {});
  }

  v1::DeviceStatus status_of(const std::string& name) const {
    const std::vector<v1::DeviceStatus> all = pool.statuses();
    return *std::ranges::find(all, name, &v1::DeviceStatus::name);
  }

  std::vector<std::shared_ptr<FakeAgent>> agents;
  DevicePool pool{{.silence_seconds = 600, .quarantine_seconds = 600}};
};

TEST_F(Delivery, AnOrderGoesToItsKeyAndToEachOfItsDevicesInTurn) {
  connect("box", behaves, "other");
  connect("box", behaves);
  connect("third", behaves);
  EXPECT_EQ(measure().agent, "box-2");
  EXPECT_EQ(measure().agent, "third");
  EXPECT_EQ(measure().agent, "box-2");
  EXPECT_THAT([&] { measure({"code"}, "c"); }, throws(Fault::failure, "no device with the key c"));
}

TEST_F(Delivery, AJobTakesOnlyDevicesWithCoresForItsThreads) {
  connect("small", behaves, "key", 2);
  connect("large", behaves, "key", 8);
  for (const int64_t threads : {8, 4, 16}) EXPECT_EQ(measure({"code"}, "key", threads).agent, "large");
  EXPECT_EQ(measure({"code"}, "key", 2).agent, "small");
}

TEST_F(Delivery, ALostLeaseIsRequeuedAndCountedOnce) {
  connect("frail", dies);
  connect("sound", behaves);
  EXPECT_EQ(measure().agent, "sound");
  EXPECT_EQ(pool.lease_counts().lost, 1);
  EXPECT_EQ(pool.lease_counts().answered, 1);
  EXPECT_EQ(pool.statuses().size(), 2);
}

TEST_F(Delivery, DevicesThatWereGoneAlreadyDoNotCountAgainstTheCode) {
  for (int i = 0; i < 5; ++i) connect("cut", dies).is_cut_off = true;
  connect("sound", behaves);
  EXPECT_EQ(measure().verdicts.at(0).status, TrialStatus::ok);
  EXPECT_EQ(pool.lease_counts().lost, 5);
}

TEST_F(Delivery, AnAnswerUnderAnotherLeaseIsIgnored) {
  FakeAgent& agent = connect("box", behaves);
  agent.conduct = [&](const v1::Measure& order, v1::Measured& answer) {
    v1::AgentMessage stale;
    *stale.mutable_measured() = answer;
    stale.mutable_measured()->set_lease(order.lease() - 1);
    stale.mutable_measured()->mutable_verdicts(0)->set_cost(99);
    agent.tell(stale);
    return true;
  };
  EXPECT_EQ(measure().verdicts.at(0).cost, 4);
}

TEST_F(Delivery, EachKindOfBadAnswerHarmsNothingAndEndsInQuarantine) {
  const std::vector<std::pair<std::string, std::function<void(v1::Measured&)>>> spoilers{
      {"impossible cost", [](v1::Measured& it) { it.mutable_verdicts(0)->set_cost(-1); }},
      {"impossible cost", [](v1::Measured& it) { it.mutable_verdicts(0)->set_cost(std::nan("")); }},
      {"impossible cost", [](v1::Measured& it) { it.mutable_verdicts(0)->set_cost(1e300); }},
      {"faster than", [](v1::Measured& it) { it.mutable_verdicts(0)->set_cost(0.05); }},
      {"unknown status", [](v1::Measured& it) { it.mutable_verdicts(0)->set_status("fine"); }},
      {"wrong number", [](v1::Measured& it) { it.clear_verdicts(); }},
      {"no disk", [](v1::Measured& it) { it.set_fault("no disk"); }},
      {"passed at the next", [](v1::Measured& it) { it.set_refusal("never"); }},
      {"passed at the next", [](v1::Measured& it) { it.mutable_verdicts(0)->set_status("crashed"); }}};
  for (const auto& [words, spoil] : spoilers) {
    const std::string key = std::to_string(agents.size());
    FakeAgent& bad =
        connect("bad" + key, [&](auto& /*order*/, auto& answer) { return spoil(answer), true; }, key);
    connect("good", behaves, key);
    DevicePool::Claim claim(pool, {.key = key, .patience_seconds = 60});
    Order order = order_of({"code"});
    order.least_flop = 1000;
    for (int i = 0; i < 6; ++i) {
      EXPECT_EQ(deliver(claim, order, {}).verdicts.at(0).cost, 4) << words;
      bad.tell({});
    }
    EXPECT_EQ(bad.orders, 3) << words;
    bad.connect();
    EXPECT_EQ(status_of("bad" + key).state(), "quarantined");
    EXPECT_THAT(status_of("bad" + key).reason(), HasSubstr(words));
  }
}

TEST_F(Delivery, AnImpossibleTimingOfADraftIsNotHeldAgainstTheDevice) {
  connect("box", behaves).pace = 0.01;
  DevicePool::Claim claim(pool, {.key = "key", .patience_seconds = 0.2});
  Order order = order_of({"code"});
  order.least_flop = 1000;
  order.has_drafts = true;
  for (int i = 0; i < 6; ++i) EXPECT_EQ(deliver(claim, order, {}).refusal, "a draft is in doubt");
  EXPECT_EQ(status_of("box").state(), "idle");
}

TEST_F(Delivery, AFailureThatTwoDevicesSeeStands) {
  const Conduct fails = [](auto& /*order*/, auto& answer) {
    return answer.mutable_verdicts(0)->set_status("crashed"), true;
  };
  connect("one", fails);
  connect("two", fails);
  EXPECT_EQ(measure().verdicts.at(0).status, TrialStatus::crashed);
  EXPECT_EQ(pool.lease_counts().answered, 2);
}

TEST_F(Delivery, SeveralSickDevicesDoNotSpeakForASoundOne) {
  for (int i = 0; i < 3; ++i) {
    connect("full", [](auto& /*order*/, auto& answer) { return answer.set_fault("no disk"), true; });
    connect("small", [](auto& /*order*/, auto& answer) { return answer.set_refusal("no memory"), true; });
  }
  connect("sound", behaves);
  EXPECT_EQ(measure().agent, "sound");
}

TEST_F(Delivery, AFaultOfEveryDeviceFailsTheJob) {
  connect("full", [](auto& /*order*/, auto& answer) { return answer.set_fault("no disk"), true; });
  EXPECT_THAT([&] { measure(); }, throws(Fault::failure, "full: no disk"));
}

TEST_F(Delivery, ACandidateThatKillsDevicesIsFoundAndTheOthersAreMeasured) {
  const Conduct vulnerable = [](const v1::Measure& order, v1::Measured& /*answer*/) {
    return std::ranges::count(order.candidates(), "killer") == 0;
  };
  connect("one", vulnerable);
  connect("two", vulnerable).pace = 2;
  const std::vector<Verdict> verdicts = measure({"a", "bb", "killer", "cccc"}).verdicts;
  ASSERT_EQ(verdicts.size(), 4);
  EXPECT_EQ(verdicts[2].status, TrialStatus::crashed);
  EXPECT_THAT(verdicts[2].detail, HasSubstr("devices were lost"));
  EXPECT_THAT((std::vector{verdicts[1].cost / verdicts[0].cost, verdicts[3].cost / verdicts[0].cost}),
              ElementsAre(2, 4));
  EXPECT_EQ(pool.lease_counts().lost, 6);
  for (const char* name : {"one", "two"}) EXPECT_EQ(status_of(name).state(), "idle");
}

TEST_F(Delivery, AJobWhoseOnlyDeviceIsQuarantinedSaysWhy) {
  connect("frail", dies);
  EXPECT_THAT([&] { measure({"a", "b", "c", "d"}); }, throws(Fault::failure, "lost during a lease"));
}

TEST_F(Delivery, AWaitForTheMachineLockRenewsTheLease) {
  FakeAgent& agent = connect("box", behaves);
  agent.conduct = [&](const v1::Measure& order, v1::Measured& /*answer*/) {
    const Deadline before = agent.self->lease_ends;
    sleep_for(0.002, {});
    v1::AgentMessage beat;
    beat.mutable_heartbeat()->set_lease(order.lease());
    agent.tell(beat);
    EXPECT_EQ(agent.self->lease_ends, before);
    beat.mutable_heartbeat()->set_cooling(std::string(kWaitingForLock));
    agent.tell(beat);
    EXPECT_GT(agent.self->lease_ends, before);
    return true;
  };
  EXPECT_EQ(measure().agent, "box");
}

TEST(DevicePool, ASilentAgentLosesItsLease) {
  DevicePool pool({.silence_seconds = 0.3});
  const auto agent = std::make_shared<FakeAgent>();
  agent->pool = &pool;
  agent->is_mute = true;
  DevicePool::Claim claim(pool, {.patience_seconds = 60});
  agent->connect();
  EXPECT_FALSE(claim.attempt({}, {}, {}).answer);
  EXPECT_TRUE(pool.statuses().empty());
}

TEST_F(Delivery, CompilingRunsAheadOnlyOfDevicesOnOtherCores) {
  for (const bool shares_cores : {false, true}) {
    const std::string key = shares_cores ? "here" : "there";
    DevicePool::Claim claim(pool, {.job = "job", .key = key, .patience_seconds = 60});
    int64_t width = 0;
    FakeAgent& agent =
        connect(key, [&](auto& /*order*/, auto& /*answer*/) { return width = claim.width(2), true; }, key);
    agent.hello.set_machine(shares_cores ? machine_identity() : "another");
    agent.connect();
    EXPECT_EQ(claim.width(2), 1);
    deliver(claim, order_of({"code"}), {});
    EXPECT_EQ(width, shares_cores ? 1 : 2);
  }
}

}  // namespace
}  // namespace hone::test
