// Export, import and prune, and who may do them.
#include <cmath>
#include <regex>
#include <sstream>
#include <thread>

#include "db/log.h"
#include "db/schema.h"
#include "support/files.h"
#include "tests/kit/errors.h"

namespace hone::db {
namespace {

using test::is_refused;
using testing::HasSubstr;

const Setting kSetting{"key", "x86-64-v3", 1, 1};

std::string tile(int size) { return R"({"tile":)" + std::to_string(size) + "}"; }

std::string lines_of(const Log& log, const Selection& selection = {}) {
  std::string lines;
  log.export_lines(selection, [&](std::string_view line) { lines += line; });
  return lines;
}

// How many records were new.
int64_t add(Log& log, const std::string& lines, const Caller& caller = {}) {
  std::istringstream stream(lines);
  int64_t total = 0;
  for (const auto& [type, count] : log.import_lines(stream, caller)) total += count;
  return total;
}

std::string replaced(const std::string& text, const char* pattern, const char* with) {
  std::string changed =
      std::regex_replace(text, std::regex(pattern), with, std::regex_constants::format_first_only);
  EXPECT_NE(changed, text) << pattern;
  return changed;
}

void start_job(Log& log, const std::string& id, const std::string& user = "ada") {
  // The log's times are in milliseconds.
  std::this_thread::sleep_for(std::chrono::milliseconds(2));
  log.record_device({"key", "a processor", "x86-64-v3", 2});
  log.record_tasks(std::vector<Task>{{.key = "a", .kind = "conv", .space = R"({"tile":[1,2,4,8]})"}},
                   kSetting);
  log.add_job({id, "m.onnx", "hash", "{}", "m", kSetting, "ns", "", JobState::queued, user});
}

void finish_with(Log& log, const std::string& id, int size) {
  log.record_winner(id, {"a", tile(size), 1});
  log.finish_job(id, std::vector<PlanKernel>{{"a", {"x"}, 1, tile(size), "tuned"}}, 2, 1);
}

std::string newest_plan(const Log& log) { return log.find_plan("hash", "{}", kSetting).value().job.id; }

auto is_forbidden(const std::string& words) { return testing::ThrowsMessage<Forbidden>(HasSubstr(words)); }

const Caller kAda{"ada", false};
const Caller kBob{"bob", false};

class Travel : public testing::Test {
 protected:
  Travel() {
    start_job(source, "first");
    source.record_trial({"t1", "first", "a", "box", tile(1), "c1", {.cost = 9.25}});
    source.record_trial({"t2", "first", "a", "box", tile(2), "c2", {.cost = 0.1}, 9.25, 1 / 3.0});
    source.record_trial(
        {"t3", "first", "a", "box", tile(4), "c3", {TrialStatus::crashed, "a \"line\"\nand é"}});
    source.record_winner("first", {"a", tile(2), 0.1});
    source.finish_job("first", std::vector<PlanKernel>{{"a", {"x"}, 1, tile(2), "tuned", 0.1}}, 2, 1);
  }

  Log source = Log::in_memory();
  Log target = Log::in_memory();
};

TEST_F(Travel, EveryViewArrivesWholeAndTwiceChangesNothing) {
  EXPECT_EQ(add(target, lines_of(source)), 9);
  for (const std::string view : {"trial_log", "best_schedules", "job_log", "job_kernels"})
    EXPECT_EQ(target.query("SELECT * FROM " + view).rows, source.query("SELECT * FROM " + view).rows) << view;
  EXPECT_EQ(add(target, lines_of(source)), 0);
  EXPECT_EQ(add(source, lines_of(target)), 0);
  EXPECT_EQ(lines_of(target), lines_of(source));
}

TEST_F(Travel, TheBestIsPlansAndWinnersWithoutTrials) {
  add(target, lines_of(source, {.best = true}));
  EXPECT_EQ(target.find_plan("hash", "{}", kSetting)->kernels.at(0).schedule, tile(2));
  EXPECT_EQ(target.find_winner("a", kSetting)->schedule, tile(2));
  EXPECT_TRUE(target.trials("a", kSetting).empty());
}

TEST_F(Travel, JobsCanBeChosen) {
  start_job(source, "second");
  EXPECT_THAT(lines_of(source, {.jobs = {"first"}}), testing::Not(HasSubstr("second")));
  EXPECT_THAT([&] { lines_of(source, {.jobs = {"third"}}); }, is_refused("no job third"));
}

TEST_F(Travel, AMarkCarriageReturnsAndBlankLinesReadAsClean) {
  std::string lines =
      "\xef\xbb\xbf\r\n" + std::regex_replace(lines_of(source), std::regex("\n"), "\r\n \t\r\n\n");
  lines.erase(lines.rfind('}') + 1);
  add(target, lines);
  EXPECT_EQ(lines_of(target), lines_of(source));
}

TEST_F(Travel, ANullIsAFieldLeftOut) {
  add(target, replaced(lines_of(source), R"("unit":"ns")", R"("unit":null)"));
  EXPECT_EQ(lines_of(target), lines_of(source));
}

TEST_F(Travel, ABadLineIsNamedAndNothingIsImported) {
  const std::string good = lines_of(source);
  const std::string empty = lines_of(target);
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "it is empty"},
      {good + "\n{\"type\":", "line 12: it is not a JSON object"},
      {good + std::string(100'000, '['), "line 11: it nests"},
      {good + R"({"type":"other"})", "line 11: its \"type\""},
      {good.substr(good.find('\n') + 1), "line 1: the file does not start"},
      {good.substr(0, good.rfind("{\"type\"")), "line 5: the plan of job first has 0 of its 1"},
      {replaced(good, "\"format\":1", "\"format\":2"), "line 1: the file is from a newer hone"},
      {replaced(good, "x86-64-v3", "z80"), "line 2: unknown target"},
      {replaced(good, "\"id\":\"first\"", "\"id\":\"../first\""), "line 5: its \"id\""},
      {replaced(good, "\"cost\":9.25", "\"cost\":-1"), "line 6: its \"cost\""},
      {replaced(good, "\"cost\":9.25", "\"cost\":null"), "line 6: it has no \"cost\""},
      {replaced(good, "\"job\":\"first\"", "\"job\":\"other\""), "line 6: the job other is neither"},
      {replaced(good, "crashed", "fine"), "line 8: its \"status\""},
      {replaced(good, "\"tile\":4\\}", "\"tile\":3}"), "line 8: the schedule {\"tile\":3} is outside"},
      {replaced(good, "2\\},\"cost\"", "2,\"more\":1},\"cost\""), "line 9: the schedule"},
      {replaced(good, "2\\},\"source\"", "\"2\"},\"source\""), "line 10: the schedule"}};
  for (const auto& [lines, words] : cases) {
    EXPECT_THAT([&] { add(target, lines); }, is_refused(words));
    EXPECT_EQ(lines_of(target), empty) << words;
  }
}

TEST_F(Travel, OtherHardwareUnderAKnownKeyIsRefused) {
  target.record_device({"key", "another", "x86-64-v3", 2});
  EXPECT_THAT([&] { add(target, lines_of(source)); }, is_refused("line 2: the key key belongs to another"));
}

TEST_F(Travel, TheLaterWinnerStaysInBothDirections) {
  start_job(target, "second");
  target.record_winner("second", {"a", tile(8), 5});
  add(target, lines_of(source));
  add(source, lines_of(target));
  for (const Log* log : {&source, &target}) EXPECT_EQ(log->find_winner("a", kSetting)->schedule, tile(8));
}

TEST_F(Travel, AWinnerThatFailedInEitherLogIsNoneInBoth) {
  start_job(target, "second");
  target.record_trial({"t9", "second", "a", "box", tile(2), "c2", {TrialStatus::wrong_result, "off"}});
  add(target, lines_of(source));
  add(source, lines_of(target));
  for (const Log* log : {&source, &target}) EXPECT_FALSE(log->find_winner("a", kSetting));
}

TEST_F(Travel, AJobThatWasRunningIsCompletedByALaterImport) {
  start_job(source, "second");
  const std::string early = lines_of(source);
  add(source, early);
  EXPECT_EQ(source.require_job("second").state, JobState::queued);
  add(target, early);
  EXPECT_EQ(target.require_job("second").state, JobState::failed);
  source.finish_job("second", std::vector<PlanKernel>{{"a", {"x"}, 1, tile(8), "tuned"}}, 2, 1);
  add(target, lines_of(source));
  add(target, early);
  EXPECT_EQ(target.find_plan("hash", "{}", kSetting)->job.id, "second");
}

TEST_F(Travel, PruningKeepsPlansWinnersFailuresAndRunningJobs) {
  start_job(source, "second");
  source.record_trial({"t4", "second", "a", "box", tile(8), "c4", {.cost = 7}});
  const std::string best = lines_of(source, {.best = true});
  EXPECT_EQ(source.prune({.older_than_seconds = 3600}), 0);
  EXPECT_EQ(source.prune({.dry_run = true}), 1);
  EXPECT_EQ(source.prune({.all = true}), 1);
  EXPECT_EQ(source.query("SELECT group_concat(id) FROM (SELECT id FROM trial_log ORDER BY id)").rows[0][0],
            Cell("t2,t3,t4"));
  EXPECT_EQ(lines_of(source, {.best = true}), best);
}

TEST_F(Travel, PruningNeedsAScopeAndKeepsToItAndToItsCallersJobs) {
  start_job(source, "second", "bob");
  source.record_trial({"t4", "second", "a", "box", tile(8), "c4", {.cost = 7}});
  source.set_job_state("second", JobState::cancelled);
  const std::string before = lines_of(source);
  EXPECT_THAT([&] { source.prune({}); }, is_refused("--older-than 30d, --job ID or --all"));
  for (const double age : {-1.0, std::nan("")}) EXPECT_THAT([&] { source.prune({age}); }, is_refused("age"));
  EXPECT_THAT([&] { source.prune({.older_than_seconds = 1, .all = true}); }, is_refused("--all"));
  EXPECT_THAT([&] { source.prune({.jobs = {"third"}}); }, is_refused("no job third"));
  EXPECT_THAT([&] { source.prune({.jobs = {"first"}}, kBob); }, is_forbidden("belongs to ada"));
  EXPECT_EQ(lines_of(source), before);
  EXPECT_EQ(source.prune({.jobs = {"first"}, .dry_run = true}), 1);
  EXPECT_EQ(source.prune({.all = true}, kBob), 1);
  EXPECT_EQ(source.require_job("first").trials, 3);
}

TEST_F(Travel, DatesInTheFuturePinNothingAndTwiceChangesNothing) {
  const std::string future =
      std::regex_replace(lines_of(source), std::regex(R"(_at":"\d{4})"), R"(_at":"2999)");
  add(target, future);
  EXPECT_THAT(lines_of(target), testing::Not(HasSubstr("\"2999-")));
  start_job(source, "second");
  finish_with(source, "second", 8);
  add(target, lines_of(source, {.jobs = {"second"}}));
  EXPECT_EQ(add(target, future), 0);
  EXPECT_EQ(newest_plan(target), "second");
  EXPECT_EQ(target.find_winner("a", kSetting)->schedule, tile(8));
}

TEST_F(Travel, APlanTravelsWithTheFailureOfItsSchedule) {
  start_job(source, "second");
  source.record_trial({"t9", "second", "a", "box", tile(2), "c2", {TrialStatus::wrong_result, "off"}});
  for (const Selection& selection : {Selection{.best = true}, Selection{.jobs = {"first"}}}) {
    Log other = Log::in_memory();
    add(other, lines_of(source, selection));
    EXPECT_EQ(other.fault_of("a", tile(2), kSetting), "off");
  }
}

TEST_F(Travel, AnImportedPassDoesNotClearALaterFailure) {
  start_job(target, "second");
  target.record_trial({"t9", "second", "a", "box", tile(2), "c2", {TrialStatus::wrong_result, "off"}});
  add(target, lines_of(source));
  EXPECT_EQ(target.fault_of("a", tile(2), kSetting), "off");
}

TEST_F(Travel, AForgottenPlanGivesWayToTheOneBeforeAndNoImportBringsItBack) {
  start_job(source, "second");
  EXPECT_THAT([&] { source.forget_job("second"); }, is_refused("has not ended"));
  finish_with(source, "second", 8);
  const std::string lines = lines_of(source);
  EXPECT_THAT([&] { source.forget_job("second", kBob); }, is_forbidden("belongs to ada"));
  source.forget_job("second", kAda);
  EXPECT_EQ(add(source, lines), 0);
  EXPECT_EQ(newest_plan(source), "first");
  EXPECT_FALSE(source.find_winner("a", kSetting));
  add(target, lines_of(source));
  EXPECT_EQ(newest_plan(target), "first");
}

TEST_F(Travel, AJobThatIsForgottenBeforeItsEndArrivesGetsNoEmptyPlan) {
  start_job(source, "second");
  add(target, lines_of(source));
  target.forget_job("second");
  finish_with(source, "second", 8);
  add(target, lines_of(source));
  EXPECT_EQ(newest_plan(target), "first");
}

TEST_F(Travel, WhatAUserImportsIsTheirsAndWhatAnAdminImportsKeepsItsOwner) {
  add(target, lines_of(source), kBob);
  EXPECT_EQ(target.require_job("first").user, "bob");
  Log other = Log::in_memory();
  add(other, lines_of(source), {"root", true});
  EXPECT_EQ(other.require_job("first").user, "ada");
  EXPECT_EQ(add(other, lines_of(source), kBob), 0);
}

TEST_F(Travel, AUsersImportOverrulesNobodyElse) {
  source.record_trial({"t5", "first", "a", "box", tile(8), "c", {TrialStatus::wrong_result, "off"}});
  const std::string before = lines_of(source);
  const auto of_new_job = [](const std::function<void(Log&)>& work) {
    Log log = Log::in_memory();
    start_job(log, "new");
    work(log);
    return lines_of(log);
  };
  const auto of_trial = [&](int size, const Verdict& verdict) {
    return of_new_job(
        [&](Log& log) { log.record_trial({"t9", "new", "a", "box", tile(size), "c", verdict}); });
  };
  const std::string newer_plan = of_new_job([](Log& log) { finish_with(log, "new", 1); });
  const std::vector<std::pair<std::string, std::string>> cases{
      {newer_plan, "a plan that replaces"},
      {of_trial(2, {TrialStatus::wrong_result, "off"}), "a failure of a schedule"},
      {of_trial(8, {.cost = 1}), "a pass of a schedule"},
      {replaced(before, "\"id\":\"t1\"", "\"id\":\"t9\""), "add to it"}};
  for (const auto& [lines, words] : cases) {
    EXPECT_THAT([&] { add(source, lines, kBob); }, is_forbidden(words));
    EXPECT_EQ(lines_of(source), before) << words;
  }
  add(source, of_new_job([](Log& log) { log.record_winner("new", {"a", tile(1), 1}); }), kBob);
  EXPECT_EQ(source.find_winner("a", kSetting)->schedule, tile(2));
  add(source, std::regex_replace(newer_plan, std::regex("\"new\""), "\"own\""), kAda);
  EXPECT_EQ(newest_plan(source), "own");
}

TEST_F(Travel, ALogOfTheFirstVersionIsReadUntouchedAndOpensWhole) {
  const TemporaryFolder folder;
  const std::filesystem::path file = folder.path() / "old.db";
  Connection old(file, true);
  migrate(old, migrations().first(1));
  old.run_script(R"sql(
    INSERT INTO devices VALUES('key', 'a processor', 'x86-64-v3', 2);
    INSERT INTO tasks VALUES('a', 'conv', '', '', 1, '{}');
    INSERT INTO jobs(id, model, model_hash, options, name, device, target, threads, codegen_version, unit,
      hone_version, state) VALUES('old', 'm', 'hash', '{}', 'm', 'key', 'x86-64-v3', 1, 1, 'ns', '0.1.0', 'done');
    INSERT INTO trials(id, job, task, agent, schedule, status, cost) VALUES('t', 'old', 'a', 'box', '{"tile":1}', 'ok', 3);
    INSERT INTO plan_kernels VALUES('old', 'a', '["x"]', 1, '{"tile":1}', 'tuned', 3);
  )sql");
  const std::string bytes = read_file(file);
  const std::string lines = lines_of(Log::open_read_only(file));
  EXPECT_EQ(read_file(file), bytes);
  EXPECT_EQ(add(target, lines), 5);
  EXPECT_EQ(lines_of(Log::open(file)), lines);
}

TEST_F(Travel, ADeviceWithNoUnitCountsNanoseconds) {
  add(target, R"({"type": "hone_log", "format": 1}
{"type": "device", "key": "k", "description": "d", "target": "x86-64-v3", "cores": 1, "features": "", "caches": "", "accelerator": ""})");
  EXPECT_EQ(target.find_device("k").value().unit, "ns");
}

}  // namespace
}  // namespace hone::db
