// The tuner against a made-up machine, whose clock moves only when it builds and measures.
#include "tuner/tuner.h"

#include <gmock/gmock.h>

#include <cmath>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <set>
#include <thread>

#include "tests/kit/errors.h"
#include "tuner/batch_price.h"
#include "tuner/cost_model.h"

namespace hone::tuner {
namespace {

TaskSummary task_named(const std::string& key, int64_t count, int64_t values = 12) {
  TaskSummary task{
      .key = key, .kind = "conv", .count = count, .weight = static_cast<double>(count), .flop = 1000};
  std::vector<int64_t> all(values);
  std::iota(all.begin(), all.end(), 0);
  for (const char* name : {"x", "y", "z"}) task.space.add(Knob<int64_t>{name}, {all, 0});
  task.default_schedule = task.space.defaults();
  return task;
}

int64_t knob(const Schedule& schedule, const char* name) {
  return std::get<int64_t>(schedule.values.at(name));
}

const Schedule kBest{{"x", int64_t{7}}, {"y", int64_t{3}}, {"z", int64_t{9}}};

struct Machine : Builder, Measurer, History {
  std::function<Verdict(const Schedule&, Effort)> verdict = [](const Schedule& schedule, Effort) {
    return Verdict{.cost = cost_of(schedule)};
  };
  std::function<Built(const Schedule&)> code = [](const Schedule& schedule) {
    return Built{to_json(schedule)};
  };
  std::function<double()> drift = [] { return 1.0; };
  std::map<std::string, Recollection> log;
  std::vector<Example> learnt;
  std::string refused;
  std::function<bool(size_t objects, Effort)> drops = [](size_t, Effort) { return false; };
  double now = 0;
  double timing_seconds = 0.03;
  double reference_seconds = 0;  // In each task's first timing.

  static double cost_of(const Schedule& schedule) {
    double cost = 100;
    for (const char* name : {"x", "y", "z"})
      cost += 5 * std::abs(static_cast<double>(knob(schedule, name) - knob(kBest, name)));
    return cost;
  }

  std::vector<Built> build(const TaskSummary&, std::span<const Schedule> schedules) override {
    now += 0.02 * static_cast<double>(schedules.size());
    std::vector<Built> built;
    for (const Schedule& schedule : schedules) built.push_back(code(schedule));
    return built;
  }
  Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort effort) override {
    if (task.key == refused) return {.refusal = "no reference"};
    if (drops(objects.size(), effort)) return {};
    now += timing_seconds * static_cast<double>(objects.size());
    if (log[task.key].trials.empty()) now += reference_seconds;
    const double pace = drift();
    Measured measured;
    for (const std::string& object : objects)
      measured.verdicts.emplace_back(verdict(parse_schedule(object), effort)).cost *= pace;
    return measured;
  }
  Recollection recall(const TaskSummary& task) override { return log[task.key]; }
  std::vector<Example> examples() override { return learnt; }
  void record_trials(const TaskSummary& task, std::span<const Trial> trials) override {
    std::ranges::copy(trials, std::back_inserter(log[task.key].trials));
  }
  void record_winner(const TaskSummary& task, const Winner& winner) override {
    log[task.key].winner = winner;
  }

  Outcome run(const std::vector<TaskSummary>& tasks, Options options) {
    options.clock = [this] { return now; };
    return tune(tasks, *this, *this, *this, options);
  }
};

TEST(Tuner, StartsFromTheDefaultAndConvergesOnTheBest) {
  Machine machine;
  const Outcome outcome = machine.run({task_named("a", 1)}, {});
  EXPECT_EQ(outcome.ending, Ending::converged);
  EXPECT_EQ(machine.log["a"].trials[0].schedule, task_named("a", 1).default_schedule);
  EXPECT_EQ(outcome.plan.schedules.at("a").schedule, kBest);
  EXPECT_EQ(outcome.progress.default_cost, 195);
  EXPECT_EQ(outcome.progress.estimated_cost, 100);
}

// Its drafts are what `forge` says. Code that starts with "!" crashes, and code that starts with "?" is
// refused. One that ends a line spoils the first result.
struct MachineWithDrafts : Machine {
  std::function<std::string(const Schedule&)> forge = [](const Schedule& schedule) {
    return to_json(schedule);
  };
  std::set<Schedule> compiled;  // By the trusted compiler.
  int64_t builds = 0;

  std::vector<Built> build(const TaskSummary& task, std::span<const Schedule> schedules) override {
    compiled.insert(schedules.begin(), schedules.end());
    builds += std::ssize(schedules);
    return Machine::build(task, schedules);
  }
  std::vector<Built> draft(const TaskSummary&, std::span<const Schedule> schedules) override {
    std::vector<Built> built;
    for (const Schedule& schedule : schedules) built.push_back({.object = forge(schedule), .is_draft = true});
    return built;
  }
  Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort effort) override {
    Measured measured;
    for (const std::string& object : objects) {
      if (object.starts_with('?')) return {.refusal = "it cannot be loaded"};
      measured.verdicts.push_back(object.starts_with('!')
                                      ? Verdict{TrialStatus::crashed, "it crashed"}
                                      : Machine::measure(task, {&object, 1}, effort).verdicts[0]);
    }
    if (objects.back().ends_with('\n')) measured.verdicts[0] = {TrialStatus::wrong_result, "it is off"};
    return measured;
  }
  void record_winner(const TaskSummary& task, const Winner& winner) override {
    EXPECT_TRUE(compiled.contains(winner.schedule));
    EXPECT_DOUBLE_EQ(winner.cost, cost_of(winner.schedule));
    Machine::record_winner(task, winner);
  }
};

TEST(Tuner, CompilesFewOfItsDraftsAgainButEveryWinner) {
  MachineWithDrafts machine;
  const Outcome outcome = machine.run({task_named("a", 1)}, {.trials = 400});
  EXPECT_EQ(outcome.plan.schedules.at("a").schedule, kBest);
  EXPECT_EQ(machine.log["a"].winner.value_or(Winner()).schedule, kBest);
  EXPECT_LT(machine.builds, 10);
}

TEST(Tuner, DraftsThatAreRubbishOrRepeatsCostNoTrialAndFailNone) {
  const std::vector<std::function<std::string(const Schedule&)>> forgeries{
      [](const Schedule& schedule) { return "!" + to_json(schedule); },
      [](const Schedule& schedule) { return "?" + to_json(schedule); },
      [](const Schedule&) { return to_json(task_named("a", 1).default_schedule); }};
  for (const auto& forge : forgeries) {
    MachineWithDrafts machine;
    machine.forge = forge;
    const Outcome outcome = machine.run({task_named("a", 1)}, {.trials = 400});
    EXPECT_EQ(outcome.progress.trials, 400);
    EXPECT_EQ(outcome.progress.failures, 0);
    EXPECT_EQ(outcome.plan.schedules.at("a").schedule, kBest);
  }
}

TEST(Tuner, ADraftThatCannotBeCompiledAgainNeitherWinsNorEndsTheJob) {
  MachineWithDrafts machine;
  const TaskSummary task = task_named("a", 1);
  machine.code = [&](const Schedule& schedule) {
    return schedule == task.default_schedule ? Built{to_json(schedule)}
                                             : Built{.error = "no memory", .is_machines_fault = true};
  };
  EXPECT_EQ(machine.run({task}, {.trials = 100}).plan.schedules.at("a").schedule, task.default_schedule);
}

TEST(Tuner, ADraftThatHarmsItsNeighbourFailsNoTrial) {
  MachineWithDrafts machine;
  machine.forge = [](const Schedule& schedule) { return to_json(schedule) + "\n"; };
  EXPECT_EQ(machine.run({task_named("a", 1)}, {.trials = 100}).progress.failures, 0);
}

TEST(Tuner, AWrongScheduleNeverWinsWithAnothersCode) {
  for (uint64_t seed = 0; seed < 30; ++seed) {
    MachineWithDrafts machine;
    const auto is_wrong = [](const Schedule& schedule) { return knob(schedule, "x") % 3 == 2; };
    machine.verdict = [&](const Schedule& schedule, Effort) {
      return is_wrong(schedule) ? Verdict{TrialStatus::wrong_result, "it is off"}
                                : Verdict{.cost = Machine::cost_of(schedule)};
    };
    // Each forgery is the best schedule's code, in bytes of its own.
    std::map<Schedule, std::string> forged;
    machine.forge = [&](const Schedule& schedule) {
      if (!is_wrong(schedule)) return to_json(schedule);
      return forged.try_emplace(schedule, to_json(kBest) + std::string(forged.size() + 1, ' ')).first->second;
    };
    const Outcome outcome =
        machine.run({task_named("a", 1)}, {.trials = static_cast<int64_t>(10 + 10 * seed), .seed = seed});
    ASSERT_FALSE(forged.empty());
    EXPECT_FALSE(is_wrong(outcome.plan.schedules.at("a").schedule)) << seed;
  }
}

TEST(Tuner, ObeysTrialsAndNeverRepeatsOneAcrossJobs) {
  Machine machine;
  const std::vector tasks{task_named("a", 1), task_named("b", 1), task_named("c", 1)};
  for (const int64_t trials : {2, 37, 37})
    EXPECT_EQ(machine.run(tasks, {.trials = trials}).progress.trials, trials);
  std::set<std::pair<std::string, Schedule>> distinct;
  for (const auto& [key, past] : machine.log) {
    for (const Trial& trial : past.trials) EXPECT_TRUE(distinct.emplace(key, trial.schedule).second);
  }
  EXPECT_EQ(distinct.size(), 76);
}

TEST(Tuner, ObeysTimeAndGivesItToWhatWeighsMost) {
  Machine machine;
  const Outcome outcome =
      machine.run({task_named("light", 1), task_named("heavy", 30)}, {.seconds = 30, .reserve_seconds = 5});
  EXPECT_EQ(outcome.ending, Ending::time);
  EXPECT_THAT(machine.now, testing::AllOf(testing::Gt(21), testing::Le(25)));
  EXPECT_GT(machine.log["heavy"].trials.size(), 2 * machine.log["light"].trials.size());
}

TEST(Tuner, ObeysTimeWhereOneBatchWouldTakeMoreThanIsLeft) {
  for (const double seconds : {15.0, 30.0, 70.0, 120.0, 300.0}) {
    Machine machine;
    machine.timing_seconds = machine.reference_seconds = 4;
    machine.run({task_named("a", 3), task_named("b", 2), task_named("c", 1), task_named("d", 1)},
                {.seconds = seconds});
    EXPECT_THAT(machine.now, testing::AllOf(testing::Gt(seconds / 2), testing::Le(seconds)));
  }
}

TEST(Tuner, ATaskIsTunedOnlyOnceItsDefaultHasHadARival) {
  Machine machine;
  machine.verdict = [](const Schedule& schedule, Effort) {
    return Verdict{
        .cost = 2 - (knob(schedule, "x") + knob(schedule, "y") + knob(schedule, "z") == 0 ? 1.0 : 0.0)};
  };
  const std::vector tasks{task_named("a", 1), task_named("no choice", 1, 1)};
  const Outcome timed = machine.run(tasks, {.trials = 2});
  EXPECT_EQ(timed.plan.schedules.at("a").source, "default");
  EXPECT_FALSE(machine.log["a"].winner);
  EXPECT_EQ(timed.plan.schedules.at("no choice").source, "tuned");

  EXPECT_EQ(machine.run(tasks, {.trials = 1}).plan.schedules.at("a").source, "tuned");
  EXPECT_EQ(machine.log["a"].winner.value().schedule, tasks[0].default_schedule);
}

TEST(Tuner, ASlowReferenceIsNotThePriceOfEveryCandidate) {
  for (const double seconds : {25.0, 60.0}) {
    Machine machine;
    machine.reference_seconds = 15;
    machine.timing_seconds = 0.5;
    machine.verdict = [](const Schedule& schedule, Effort) {
      return Verdict{.cost = 4e5 * Machine::cost_of(schedule)};
    };
    const Outcome outcome = machine.run({task_named("a", 1)}, {.seconds = seconds, .costs_are_times = true});
    EXPECT_GT(outcome.progress.trials, (seconds - 15) / 3);
    EXPECT_THAT(machine.now, testing::AllOf(testing::Gt(0.75 * seconds), testing::Le(seconds)));
  }
}

TEST(BatchPrice, ASlowCandidateDoesNotRaiseThePriceOfASecondTiming) {
  BatchPrice price;
  price.hear_timing(15, 1, Effort::quick, false, 0.1);
  EXPECT_NEAR(price.batch(1, false) - price.batch(1, true), 14.4, 0.1);
  price.hear_timing(6, 2, Effort::quick, true, 0.1);
  EXPECT_NEAR(price.batch(1, true), 6 + 2.4, 0.1);
}

TEST(Tuner, TheReserveIsUsedOnlyIfItLeavesNoSearch) {
  for (const double reserve : {10.0, 25.0}) {
    Machine machine;
    const Outcome outcome =
        machine.run({task_named("a", 1), task_named("b", 1)},
                    {.seconds = 20, .reserve_seconds = reserve, .least_reserve_seconds = 2});
    const double end = reserve < 20 ? 10 : 18;
    EXPECT_EQ(outcome.has_used_reserve, reserve > 20);
    EXPECT_THAT(machine.now, testing::AllOf(testing::Gt(end - 2), testing::Le(end)));
  }
}

TEST(Tuner, ADefaultIsNotTunedByABatchThatWasDropped) {
  for (const Effort dropped : {Effort::quick, Effort::run_off}) {
    Machine machine;
    machine.drops = [&](size_t objects, Effort effort) { return objects > 1 && effort == dropped; };
    EXPECT_EQ(machine.run({task_named("a", 1, 2)}, {.trials = 100}).plan.schedules.at("a").source, "default");
    EXPECT_FALSE(machine.log["a"].winner);
  }
}

TEST(Tuner, WithoutAWinnerTheBestEarlierTrialThatStillPassesMeetsTheDefault) {
  Machine machine;
  const std::vector tasks{task_named("a", 1)};
  machine.run(tasks, {});
  machine.log["a"].winner.reset();
  EXPECT_EQ(machine.run(tasks, {.trials = 0}).plan.schedules.at("a").schedule, kBest);

  machine.verdict = [](const Schedule& schedule, Effort) {
    return schedule == kBest ? Verdict{TrialStatus::crashed, "boom"}
                             : Verdict{.cost = Machine::cost_of(schedule)};
  };
  EXPECT_EQ(machine.run(tasks, {.trials = 0}).progress.estimated_cost, 105);
}

TEST(Tuner, ACompilerThatLacksMemoryFailsNoSchedule) {
  Machine machine;
  const std::vector tasks{task_named("a", 1, 3)};
  int64_t starved = 1;
  machine.code = [&](const Schedule& schedule) {
    return knob(schedule, "x") == starved ? Built{.error = "no memory", .is_machines_fault = true}
                                          : Built{to_json(schedule)};
  };
  EXPECT_EQ(machine.run(tasks, {.trials = 100}).progress.trials, 18);
  starved = knob(machine.log["a"].winner.value().schedule, "x");
  EXPECT_THAT([&] { machine.run(tasks, {.trials = 1}); }, test::throws(Fault::failure, "no memory"));
  EXPECT_EQ(machine.log["a"].trials.size(), 18);
}

TEST(Tuner, TheLightestTasksAreSearchedToo) {
  const std::vector tasks{task_named("heavy", 10'000), task_named("b", 1), task_named("c", 1)};
  for (const Options& options : {Options{.seconds = 10}, Options{.trials = 12}}) {
    for (const auto& [key, entry] : Machine().run(tasks, options).plan.schedules)
      EXPECT_EQ(entry.source, "tuned") << key;
  }
}

TEST(Tuner, ATaskStopsAtItsRoofline) {
  Machine machine;
  machine.verdict = [](const Schedule& schedule, Effort) {
    return Verdict{.cost = Machine::cost_of(schedule), .peak = 10};
  };
  std::vector tasks{task_named("a", 1)};
  tasks[0].least_flop = 1500;
  const Outcome outcome = machine.run(tasks, {.seconds = 1000});
  EXPECT_EQ(outcome.ending, Ending::converged);
  EXPECT_LE(outcome.progress.estimated_cost, 150);
  EXPECT_LT(outcome.progress.trials, 60);
}

TEST(Tuner, WhatOtherTasksTaughtShortensTheSearch) {
  Machine teacher;
  teacher.run({task_named("a", 1)}, {.trials = 200});
  Machine taught;
  for (const Trial& trial : teacher.log["a"].trials)
    taught.learnt.push_back({"conv", {}, trial.schedule, trial.relative_cost.value_or(9)});
  EXPECT_LE(taught.run({task_named("b", 1)}, {.trials = 17}).progress.estimated_cost, 105);
  EXPECT_GT(Machine().run({task_named("b", 1)}, {.trials = 17}).progress.estimated_cost, 115);
}

TEST(Tuner, JobsThatShareAModelTeachEachOther) {
  const auto model = std::make_shared<CostModel>();
  Machine().run({task_named("a", 1)}, {.trials = 200, .model = model});
  EXPECT_LE(Machine().run({task_named("b", 1)}, {.trials = 17, .model = model}).progress.estimated_cost, 105);
}

TEST(CostModel, KeepsOnlyTheNewestTrialsWithFiniteFeatures) {
  const TaskSummary task = task_named("a", 1);
  const std::vector schedules{task.default_schedule, kBest};
  CostModel model;
  for (int64_t i = 0; i < 2 * kMostExamples; ++i) model.learn({"conv", {}, kBest, 1.5});
  for (int64_t i = 0; i < 2 * kMostExamples; ++i)
    model.learn({"conv", {}, schedules[i % 2], i % 2 ? 0.9 : 1});
  model.learn({"conv", {{"rows", 1e300}}, kBest, 1});
  EXPECT_FALSE(model.knows("conv"));
  model.train(0);
  EXPECT_THAT(model.predict(task, schedules),
              testing::Pointwise(testing::FloatNear(1e-3F), {0.0F, std::log(0.9F)}));
}

TEST(CostModel, PrintsNothing) {
  // XGBoost's verbosity is each thread's own, and the tuner predicts on threads that never trained.
  const TaskSummary task = task_named("a", 1);
  CostModel model;
  for (int i = 0; i < 10; ++i) model.learn({"conv", {}, kBest, 1});
  testing::internal::CaptureStderr();
  std::jthread([&] { model.train(0); }).join();
  std::jthread([&] { model.predict(task, std::vector{kBest}); }).join();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Features, ABlockThatIsAWordCountsAsTheWholeAxis) {
  const Schedule imported{{"tile", TileShape{6, 16}}, {"k_block", "all"}};
  EXPECT_THAT(features_of("matmul", {{"depth", 96}}, imported),
              testing::Contains(testing::Pair("chunk_depth", 96.0)));
}

TEST(Tuner, TriesEachMethodWithItsOwnDefaultsInTheFirstBatch) {
  constexpr Knob<int64_t> kMethod{"x"};
  TaskSummary task = task_named("a", 1);
  task.space = {};
  task.space.add(kMethod, {{1, 3, 5, 7}, 1});
  for (const char* name : {"y", "z"}) {
    task.space.add(Knob<int64_t>{name}, given(kMethod), [&](int64_t method) {
      return Choices<int64_t>{{1, 2, 3, 4, 5, 6, 7, 8, 9}, method == 7 ? knob(kBest, name) : 6};
    });
  }
  task.default_schedule = task.space.defaults();
  Machine machine;
  EXPECT_EQ(machine.run({task}, {.trials = 9}).plan.schedules.at("a").schedule, kBest);
}

TEST(Tuner, EndsWhenTheSpaceIsExhausted) {
  Machine machine;
  const Outcome outcome = machine.run({task_named("a", 1, 3)}, {.trials = 1000});
  EXPECT_EQ(outcome.ending, Ending::exhausted);
  EXPECT_EQ(outcome.progress.trials, 27);
}

TEST(Tuner, NeitherDriftNorOneLuckyTimingWins) {
  Machine machine;
  machine.drift = [&] { return 1 + 0.4 * std::sin(machine.now * 7); };
  machine.verdict = [](const Schedule& schedule, Effort effort) {
    return Verdict{.cost = effort == Effort::quick && knob(schedule, "x") == 11 ? 10
                                                                                : Machine::cost_of(schedule)};
  };
  EXPECT_EQ(machine.run({task_named("a", 1)}, {.trials = 600}).plan.schedules.at("a").schedule, kBest);
}

TEST(Tuner, CostsAreThoseOfAnUndisturbedDevice) {
  Machine machine;
  int timings = 0;
  machine.drift = [&] { return ++timings % 5 == 0 ? 1 : 2; };
  EXPECT_DOUBLE_EQ(machine.run({task_named("a", 1)}, {.trials = 600}).progress.estimated_cost, 100);
}

TEST(Tuner, FailuresAreLoggedAndTheSearchGoesOn) {
  Machine machine;
  machine.code = [](const Schedule& schedule) {
    return knob(schedule, "y") == 1 ? Built{.error = "no code"} : Built{to_json(schedule)};
  };
  machine.verdict = [](const Schedule& schedule, Effort) {
    if (knob(schedule, "x") == 0) return Verdict{TrialStatus::crashed, "boom"};
    return knob(schedule, "z") == 9 ? Verdict{TrialStatus::wrong_result, "off", 1}
                                    : Verdict{.cost = Machine::cost_of(schedule)};
  };
  const Outcome outcome = machine.run({task_named("a", 1)}, {});
  EXPECT_EQ(Machine::cost_of(outcome.plan.schedules.at("a").schedule), 105);
  EXPECT_EQ(outcome.progress.tasks[0].default_fault, "boom");
  std::set<std::string> details;
  for (const Trial& trial : machine.log["a"].trials) details.insert(trial.verdict.detail);
  EXPECT_THAT(details, testing::UnorderedElementsAre("", "boom", "no code", "off"));
}

TEST(Tuner, ADefaultThatFailedOnceIsTriedAgainByTheNextJob) {
  Machine machine;
  machine.log["a"].trials = {{task_named("a", 1).default_schedule, "", {TrialStatus::timeout, "a stall"}}};
  const Outcome outcome = machine.run({task_named("a", 1)}, {.trials = 1});
  EXPECT_EQ(outcome.progress.tasks[0].default_fault, "");
  EXPECT_EQ(outcome.progress.tasks[0].best_cost, 195);
}

TEST(Tuner, EqualCodeIsMeasuredOnce) {
  Machine machine;
  machine.code = [](Schedule schedule) {
    schedule.values["z"] = int64_t{0};
    return Built{to_json(schedule)};
  };
  EXPECT_EQ(machine.run({task_named("a", 1, 3)}, {.trials = 1000}).progress.trials, 9);
}

TEST(Tuner, ATaskThatCannotBeCheckedKeepsItsDefault) {
  Machine machine;
  machine.refused = "a";
  const Outcome outcome = machine.run({task_named("a", 9), task_named("b", 1)}, {.trials = 20});
  EXPECT_EQ(outcome.plan.schedules.at("a").source, "default");
  EXPECT_EQ(outcome.plan.schedules.at("b").source, "tuned");
}

TEST(Tuner, AStopKeepsTheWinnerSoFar) {
  Machine machine;
  std::stop_source source;
  const Outcome outcome = machine.run(
      {task_named("a", 1)}, {.stop = source.get_token(), .on_progress = [&](const Progress& progress) {
                               if (progress.trials > 10) source.request_stop();
                             }});
  EXPECT_EQ(outcome.ending, Ending::stopped);
  EXPECT_LT(machine.log["a"].winner->cost, 195);
}

// Devices of unequal speed, whose first timings end only once all of them are at work.
struct Farm : Machine {
  static constexpr int64_t kDevices = 6;

  std::mutex mutex;
  std::condition_variable changed;
  int64_t arrived = 0;
  bool all_were_busy = true;

  int64_t width() const override { return kDevices; }
  std::vector<Built> build(const TaskSummary& task, std::span<const Schedule> schedules) override {
    const std::scoped_lock lock(mutex);
    return Machine::build(task, schedules);
  }
  Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort effort) override {
    std::unique_lock lock(mutex);
    const int64_t turn = objects.size() > 1 ? arrived++ : kDevices;
    changed.notify_all();
    if (turn < kDevices)
      all_were_busy &= changed.wait_for(lock, std::chrono::minutes(1), [&] { return arrived >= kDevices; });
    drift = [turn] { return 1 + 0.1 * static_cast<double>(turn % kDevices); };
    return Machine::measure(task, objects, effort);
  }
};

TEST(Tuner, OneTaskKeepsEveryDeviceBusyAndRepeatsNothing) {
  Farm farm;
  const std::vector tasks{task_named("a", 1)};
  const Outcome outcome = tune(tasks, farm, farm, farm, {.trials = 603});
  EXPECT_TRUE(farm.all_were_busy);
  std::set<Schedule> distinct;
  for (const Trial& trial : farm.log["a"].trials) EXPECT_TRUE(distinct.insert(trial.schedule).second);
  EXPECT_EQ(distinct.size(), 603);
  EXPECT_EQ(outcome.plan.schedules.at("a").schedule, kBest);
  EXPECT_NEAR(outcome.progress.estimated_cost, 100, 1e-6);
}

TEST(Tuner, WhatOneBatchThrowsEndsThemAll) {
  Farm farm;
  farm.verdict = [](const Schedule& schedule, Effort) {
    if (knob(schedule, "x") == 7) throw failure("the disk is full");
    return Verdict{.cost = Machine::cost_of(schedule)};
  };
  const std::vector tasks{task_named("a", 1)};
  EXPECT_THAT([&] { tune(tasks, farm, farm, farm, {.trials = 2000}); }, test::throws(Fault::failure, "full"));
}

}  // namespace
}  // namespace hone::tuner
