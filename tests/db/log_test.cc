#include "db/log.h"

#include "db/schema.h"
#include "support/files.h"
#include "support/sleep.h"
#include "tests/kit/errors.h"

namespace hone::db {
namespace {

using test::is_refused;
using testing::ElementsAre;

class LogTest : public testing::Test {
 protected:
  LogTest() {
    log.record_device({"key", "a processor", "x86-64-v3", 2});
    log.record_tasks(std::vector<Task>{{"a", "conv"}, {"b", "conv"}, {"c", "pad"}}, setting);
    add_job("first", setting);
  }

  void add_job(const std::string& id, const Setting& where) {
    log.add_job({id, "m.onnx", "hash", "{}", "m", where});
  }

  TemporaryFolder folder;
  std::filesystem::path file = folder.path() / "hone.db";
  Log log = Log::open(file);
  Setting setting{"key", "x86-64-v3", 1, 1};
};

TEST_F(LogTest, TheViewsHaveTheirPromisedColumns) {
  EXPECT_THAT(
      log.query("SELECT * FROM trial_log").columns,
      ElementsAre("id", "job", "task", "kind", "target", "device", "agent", "threads", "schedule", "status",
                  "detail", "cost", "baseline_cost", "unit", "hone_version", "measured_at"));
  EXPECT_THAT(log.query("SELECT * FROM best_schedules").columns,
              ElementsAre("task", "kind", "target", "device", "threads", "schedule", "cost", "unit"));
  EXPECT_THAT(log.query("SELECT * FROM job_log").columns,
              ElementsAre("id", "model", "model_hash", "options", "device", "threads", "state", "error",
                          "default_cost", "tuned_cost", "unit", "hone_version", "started_at", "output_error",
                          "user", "label", "finished_at", "size"));
  EXPECT_THAT(log.query("SELECT * FROM job_kernels").columns,
              ElementsAre("job", "task", "nodes", "shape", "layout", "count", "schedule", "source", "cost"));
}

TEST_F(LogTest, ATrialCountsOnceAndOnlyInItsSetting) {
  const Trial trial{"id", "first", "a", "agent", "{}", "code", {.cost = 5}};
  EXPECT_TRUE(log.record_trial(trial));
  EXPECT_FALSE(log.record_trial(trial));
  EXPECT_EQ(log.trials("a", setting).at(0).verdict.cost, 5);
  for (const Setting& other : {Setting{"other", "x86-64-v3", 1, 1}, Setting{"key", "x86-64-v4", 1, 1},
                               Setting{"key", "x86-64-v3", 2, 1}, Setting{"key", "x86-64-v3", 1, 2}}) {
    EXPECT_TRUE(log.trials("a", other).empty());
  }
}

TEST_F(LogTest, AWinnerThatFailsIsNoLongerOne) {
  log.record_winner("first", {"a", "{}", 5});
  EXPECT_EQ(log.find_winner("a", setting)->cost, 5);
  log.record_trial({"id", "first", "a", "agent", "{}", "code", {TrialStatus::wrong_result, "why"}});
  EXPECT_FALSE(log.find_winner("a", setting));
}

TEST_F(LogTest, OtherWinnersAreHintsAndOlderOnesAreStale) {
  add_job("second", {"key", "x86-64-v3", 1, 0});
  log.record_winner("second", {"a", "older", 1});
  log.record_winner("first", {"b", "sibling", 1});
  log.record_winner("first", {"c", "other kind", 1});
  EXPECT_FALSE(log.find_winner("a", setting));
  EXPECT_THAT(log.winners_like("conv", 0, "x86-64-v4"), testing::IsEmpty());
  EXPECT_THAT(log.winners_like("conv", 0, ""),
              testing::UnorderedElementsAre(testing::Field(&Precedent::schedule, "sibling"),
                                            testing::Field(&Precedent::schedule, "older")));
  EXPECT_THAT(log.stale_tasks(std::vector<std::string>{"a", "b", "unknown"}, setting), ElementsAre("a"));
}

TEST_F(LogTest, TheNewestFinishedPlanIsFound) {
  EXPECT_FALSE(log.find_plan("hash", "{}", setting));
  add_job("second", setting);
  add_job("unfinished", setting);
  log.finish_job("first", std::vector<PlanKernel>{{"a", {"x"}, 1, "one", "tuned"}}, 2, 1);
  log.finish_job("second", std::vector<PlanKernel>{{"a", {"x", "y"}, 2, "two", "tuned"}}, 2, 1);
  EXPECT_EQ(log.find_plan("hash", "{}", setting)->kernels.at(0).schedule, "two");
  EXPECT_THAT(log.find_plan("first")->kernels.at(0).nodes, ElementsAre("x"));
  EXPECT_FALSE(log.find_plan("hash", "other options", setting));
}

TEST_F(LogTest, OnlyADeadProcessLosesItsJobs) {
  EXPECT_EQ(log.fail_abandoned_jobs(), 0);
  Connection(file, false).run("UPDATE jobs SET owner = '1 0 another-boot'");
  EXPECT_EQ(log.fail_abandoned_jobs(), 1);
  EXPECT_EQ(log.find_job("first")->state, JobState::failed);
}

TEST_F(LogTest, AServerAdoptsOnlyTheJobsOfOneThatHasGone) {
  std::optional<Log> other = Log::open(file);
  other->add_job({.id = "theirs", .setting = setting, .request = "{}"});
  EXPECT_THAT(log.adopt_jobs(), testing::IsEmpty());
  other.reset();
  EXPECT_THAT(log.adopt_jobs(), ElementsAre(testing::Field(&Job::id, "theirs")));
}

TEST_F(LogTest, AWrongResultCountsOnEveryDeviceOfItsTargetAndACrashOnItsOwn) {
  const Setting other{"other", "x86-64-v3", 1, 1};
  add_job("second", other);
  log.record_winner("first", {"a", "wrong", 5});
  log.record_winner("first", {"b", "crashing", 5});
  log.record_trial({"1", "second", "a", "agent", "wrong", "", {TrialStatus::wrong_result}});
  log.record_trial({"2", "second", "b", "agent", "crashing", "", {TrialStatus::crashed, "boom"}});
  EXPECT_EQ(log.fault_of("a", "wrong", setting), "wrong_result");
  EXPECT_EQ(log.fault_of("a", "wrong", {"key", "x86-64-v4", 1, 1}), "");
  EXPECT_FALSE(log.find_winner("a", setting));
  EXPECT_EQ(log.fault_of("b", "crashing", other), "boom");
  EXPECT_EQ(log.fault_of("b", "crashing", setting), "");
  EXPECT_TRUE(log.find_winner("b", setting));

  log.record_trial({"3", "first", "a", "agent", "wrong", "", {.cost = 5}, 5, 1});
  EXPECT_EQ(log.fault_of("a", "wrong", setting), "");
  EXPECT_EQ(log.fault_of("a", "wrong", other), "wrong_result");
}

TEST_F(LogTest, APassClearsOnlyADefaultAndNoFailureInTheWholeModel) {
  const auto stands = [&](const std::string& task, const std::string& detail, double relative_cost) {
    log.record_trial({new_id(), "first", task, "agent", "{}", "", {TrialStatus::wrong_result, detail}});
    log.record_trial({new_id(), "first", task, "agent", "{}", "", {.cost = 5}, 5, relative_cost});
    EXPECT_EQ(log.failures(task, setting).empty(), log.fault_of(task, "{}", setting).empty()) << task;
    return !log.fault_of(task, "{}", setting).empty();
  };
  EXPECT_FALSE(stands("a", "off", 1));
  EXPECT_TRUE(stands("b", "off", 0.9));
  EXPECT_TRUE(stands("c", std::string(kInWholeModel) + "off", 1));
}

TEST_F(LogTest, AWinnerStaysWithTheJobThatFoundIt) {
  add_job("second", setting);
  for (const char* task : {"a", "b"}) log.record_winner("first", {task, "old", 5});
  log.record_winner("second", {"a", "old", 4});
  log.record_winner("second", {"b", "new", 4});
  EXPECT_EQ(log.find_winner("a", setting)->cost, 4);
  EXPECT_EQ(log.withdraw_winner("a", "old", setting), "first");
  EXPECT_EQ(log.withdraw_winner("b", "old", setting), std::nullopt);
  EXPECT_EQ(log.withdraw_winner("b", "new", setting), "second");
  EXPECT_FALSE(log.find_winner("b", setting));
}

TEST_F(LogTest, APlanThatIsDatedInTheFutureGivesWayToOneLoggedLater) {
  add_job("second", setting);
  for (const char* job : {"first", "second"}) log.finish_job(job, {}, 2, 1);
  Connection(file, false).run("UPDATE jobs SET ended_at = '2999-01-01T00:00:00.000Z' WHERE id = 'first'");
  EXPECT_EQ(log.find_plan("hash", "{}", setting)->job.id, "second");
}

TEST_F(LogTest, AKeyKeepsItsHardware) {
  EXPECT_THAT([&] { log.record_device({"key", "another", "x86-64-v3", 2}); },
              is_refused("belongs to a processor"));
}

TEST_F(LogTest, QueriesOnlyRead) {
  const std::string elsewhere = "'" + (folder.path() / "other").string() + "'";
  for (const std::string& sql :
       std::vector<std::string>{"DELETE FROM jobs", "SELECT 1; DELETE FROM jobs", "PRAGMA user_version = 9",
                                "ATTACH " + elsewhere + " AS x", "VACUUM INTO " + elsewhere, "SELEC", ""}) {
    EXPECT_THAT([&] { log.query(sql); }, is_refused("query")) << sql;
  }
  EXPECT_EQ(log.jobs().size(), 1);
  EXPECT_EQ(log.query("SELECT key FROM json_each('{\"k\": 1}');").rows.at(0).at(0), Cell("k"));
  const std::string endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";
  EXPECT_THAT([&] { log.query(endless + "SELECT i FROM n", {.rows = 10}); }, is_refused("more than 10 rows"));
  EXPECT_THAT([&] { log.query(endless + "SELECT max(i) FROM n", {.seconds = 0.01}); },
              is_refused("too long"));
}

TEST_F(LogTest, AQuerySeesNoAddressAndItsMistakesAreBadInput) {
  for (const char* sql : {"SELECT fts3_tokenizer('simple')", "SELECT 1 LIMIT 'a'", "SELECT zeroblob(2000)"})
    EXPECT_THAT([&] { log.query(sql, {.bytes = 1000}); }, is_refused("query")) << sql;
}

TEST_F(LogTest, ALimitedQueryHoldsLittleAtOnce) {
  const QueryLimits limits{.bytes = 32'000'000};
  std::string wide = "SELECT 0";
  for (int column = 0; column < 12; ++column) wide += ", randomblob(30000000)";
  EXPECT_THAT([&] { log.query(wide, limits); }, is_refused("too much memory"));
  const Table one_by_one = log.query(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 12) "
      "SELECT sum(length(randomblob(30000000))) FROM n",
      limits);
  EXPECT_EQ(one_by_one.rows[0][0], Cell(int64_t{360'000'000}));
}

TEST_F(LogTest, AQueryOfSlowRowsKeepsItsDeadline) {
  const std::string sql =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
      "SELECT sum(length(randomblob(8000000))) FROM n";
  const double start = steady_seconds();
  EXPECT_THAT([&] { log.query(sql, {.seconds = 0.01}); }, is_refused("too long"));
  EXPECT_LT(steady_seconds() - start, 5);
}

TEST_F(LogTest, WhatIsNoLogOfThisHoneIsLeftUntouched) {
  const auto expect_refused = [](const std::filesystem::path& path, const std::string& words) {
    const std::string before = read_file(path);
    EXPECT_THAT([&] { Log::open(path); }, is_refused(words));
    EXPECT_THAT([&] { Log::open_read_only(path); }, is_refused(words));
    EXPECT_EQ(read_file(path), before);
  };
  write_file(folder.path() / "text", "These are somebody's notes, and no database at all.");
  expect_refused(folder.path() / "text", "not a hone log");
  Connection(folder.path() / "foreign", true).run("CREATE TABLE t(x)");
  expect_refused(folder.path() / "foreign", "not a hone log");
  Log::open(folder.path() / "newer");
  Connection(folder.path() / "newer", false).run("PRAGMA user_version = 999");
  expect_refused(folder.path() / "newer", "newer hone");
}

TEST_F(LogTest, AMigrationIsWholeOrAbsent) {
  Connection connection(file, false);
  std::vector<const char*> scripts(migrations().begin(), migrations().end());
  scripts.push_back("ALTER TABLE jobs ADD COLUMN extra DEFAULT 7");
  scripts.push_back("this is no SQL");
  EXPECT_THROW(migrate(connection, scripts), Error);
  EXPECT_EQ(version_of(connection, 99), std::ssize(migrations()));
  scripts.pop_back();
  migrate(connection, scripts);
  EXPECT_THAT(connection.run("SELECT id, extra FROM jobs"), ElementsAre(Row{"first", int64_t{7}}));
}

}  // namespace
}  // namespace hone::db
