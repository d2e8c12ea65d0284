// The builder pool against builders that are driven by hand, and the cache of candidates.
#include <gmock/gmock.h>

#include <set>

#include "rpc_server/builders/builder_pool.h"
#include "rpc_server/builders/candidate_cache.h"
#include "tests/kit/errors.h"

namespace hone::test {
namespace {

using Batch = BuilderPool::Batch;

struct HandBuilder {
  HandBuilder(BuilderPool& pool, const std::string& name, int cores = 1)
      : connection(pool, hello(name, cores), [this] { is_hung_up = true; }) {}

  static v1::BuilderHello hello(const std::string& name, int cores) {
    v1::BuilderHello message;
    message.set_name(name);
    message.set_instance(name);
    message.set_cores(cores);
    return message;
  }

  // Takes the next order, and gives its request.
  std::string answer(const std::string& object, const std::string& error = "") {
    const v1::Candidate order = connection.await_order({}).value_or(v1::Candidate());
    v1::BuilderMessage message;
    message.mutable_compiled()->set_lease(order.lease());
    message.mutable_compiled()->set_object(object);
    message.mutable_compiled()->set_error(error);
    connection.hear(message);
    return order.request();
  }

  std::atomic<bool> is_hung_up = false;
  BuilderPool::Connection connection;
};

std::vector<size_t> taken_from(Batch& batch) {
  std::vector<size_t> taken;
  while (const std::optional<size_t> index = batch.take()) taken.push_back(*index);
  return taken;
}

BuilderPool::Answer answer_in(Batch& batch, size_t index) {
  return batch.answer(index).value_or(BuilderPool::Answer());
}

TEST(BuilderPool, TheServerTakesWhatNoBuilderHasRoomFor) {
  BuilderPool pool({});
  HandBuilder builder(pool, "b");
  Batch batch(pool, {"w", "x", "y", "z"}, true);
  const std::stop_token unwanted = batch.await_work({}).value_or(std::stop_token());
  EXPECT_EQ(builder.answer("code"), "w");
  EXPECT_FALSE(unwanted.stop_requested());
  EXPECT_THAT(taken_from(batch), testing::ElementsAre(3));
  EXPECT_TRUE(unwanted.stop_requested());
  EXPECT_EQ(builder.answer("code") + builder.answer("last"), "xy");
  EXPECT_FALSE(batch.await_work({}));
  EXPECT_EQ(answer_in(batch, 2).object, "last");

  Batch own(pool, {"x"}, false);
  EXPECT_FALSE(own.is_with_builders());
}

TEST(BuilderPool, ALostCandidateGoesToOneMoreBuilderAndThenToTheServer) {
  BuilderPool pool({});
  std::optional<HandBuilder> builder(std::in_place, pool, "first");
  Batch batch(pool, {"x"}, true);
  builder.emplace(pool, "second");
  EXPECT_TRUE(batch.is_with_builders());
  builder.emplace(pool, "third");
  EXPECT_FALSE(batch.is_with_builders());
  EXPECT_THAT(taken_from(batch), testing::ElementsAre(0));
}

TEST(BuilderPool, ACandidateComesBackFromABuilderThatOnlyBeats) {
  BuilderPool pool({.silence_seconds = 0.5});
  HandBuilder builder(pool, "b");
  Batch batch(pool, {"x"}, true);
  for (v1::BuilderMessage beat; batch.is_with_builders(); std::this_thread::yield())
    builder.connection.hear(beat);
  EXPECT_THAT(taken_from(batch), testing::ElementsAre(0));
  builder.answer("late");
  EXPECT_FALSE(batch.answer(0));
}

TEST(BuilderPool, ASilentBuilderIsHungUpOn) {
  BuilderPool pool({.silence_seconds = 0.1});
  const HandBuilder builder(pool, "b");
  Batch batch(pool, {"x"}, true);
  EXPECT_TRUE(batch.await_work({}));
  EXPECT_TRUE(builder.is_hung_up);
  EXPECT_EQ(pool.cores(), 0);
}

TEST(BuilderPool, ErrorsEarnAQuarantineAndWrongCodeAnExpulsion) {
  BuilderPool pool({});
  HandBuilder builder(pool, "b");
  uint64_t id = 0;
  for (int fault = 0; fault < 3; ++fault) {
    EXPECT_EQ(pool.cores(), 1);
    Batch batch(pool, {"x"}, true);
    builder.answer("", "no disk");
    EXPECT_THAT(taken_from(batch), testing::ElementsAre(0));
    pool.blame(id = answer_in(batch, 0).builder, "no disk");
  }
  EXPECT_EQ(pool.statuses().at(0).state(), "quarantined");
  EXPECT_FALSE(Batch(pool, {"x"}, true).is_with_builders());

  pool.expel(id, "conv-1");
  EXPECT_TRUE(builder.is_hung_up);
  EXPECT_THAT([&] { HandBuilder(pool, "b"); }, is_refused("its code for conv-1"));
}

TEST(CandidateCache, DropsWhatWasUsedLongestAgo) {
  CandidateCache cache(20);
  for (const char* key : {"a", "b"}) cache.keep(key, {"123456789"});
  cache.find("a");
  cache.keep("c", {"123456789"});
  EXPECT_TRUE(cache.find("a") && cache.find("c") && !cache.find("b"));
  cache.keep("d", {std::string(100, 'x')});
  EXPECT_EQ(cache.bytes(), 0);
}

TEST(CandidateCache, TheServersOwnCodeOutranksABuilders) {
  CandidateCache cache(1000);
  cache.keep("a", {"theirs", 7});
  cache.keep("b", {"theirs", 7});
  EXPECT_EQ(cache.keep("a", {"own"}).value_or(CandidateCache::Entry()).builder, 7);
  cache.keep("a", {"another's", 8});
  cache.forget_builder(7);
  EXPECT_EQ(cache.find("a").value_or(CandidateCache::Entry()).object, "own");
  EXPECT_FALSE(cache.find("b"));
}

TEST(CandidateCache, AKeyHasTheTaskTheTargetAndTheThreads) {
  std::vector<worker::Candidate> all(4);
  all[1].set_text("task");
  all[2].set_target("x86-64-v3");
  all[3].set_threads(2);
  std::set<std::string> keys;
  for (const worker::Candidate& candidate : all) keys.insert(CandidateCache::key_prefix(candidate));
  EXPECT_EQ(keys.size(), all.size());
}

}  // namespace
}  // namespace hone::test
