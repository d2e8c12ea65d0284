// The tuner's choice of covers, on a made-up machine with one region: two kernels, apart or fused.
#include <gmock/gmock.h>

#include "rpc_server/planning/settling.h"
#include "tuner/tuner.h"

namespace hone::tuner {
namespace {

constexpr Knob<int64_t> kLevel{"level"};
constexpr const char* kApart = "apart(1) apart(2)";
constexpr const char* kFused = "fused(1,2)";

const std::vector<Region> kRegions{{.key = "region",
                                    .readers = {1},
                                    .alternatives = {{"apart(1)", {0}, {"first"}},
                                                     {"apart(2)", {1}, {"second"}},
                                                     {kFused, {0, 1}, {"fused"}}},
                                    .default_cover = {0, 1},
                                    .count = 2,
                                    .weight = 2}};

std::vector<TaskSummary> make_tasks() {
  std::vector<TaskSummary> tasks{{.key = "first", .count = 2, .weight = 2},
                                 {.key = "second", .count = 2, .weight = 2},
                                 {.key = "fused"}};
  for (TaskSummary& task : tasks) {
    task.space.add(kLevel, {{0, 1, 2, 3}, 0});
    task.default_schedule = task.space.defaults();
  }
  return tasks;
}

// The two kernels cost 50 each, however they are scheduled.
struct Machine : Builder, Measurer, History {
  double fused_default = 0;  // 0 is a wrong result.
  double fused_tuned = fused_default;
  double pace_of_fused = 1;  // How much slower the machine is while that task is timed.
  std::map<std::string, int64_t> trials;

  Machine(double untuned, double tuned) : fused_default(untuned), fused_tuned(tuned) {}

  std::vector<Built> build(const TaskSummary&, std::span<const Schedule> schedules) override {
    std::vector<Built> built;
    for (const Schedule& schedule : schedules) built.push_back({std::to_string(schedule[kLevel])});
    return built;
  }
  Measured measure(const TaskSummary& task, std::span<const std::string> objects, Effort) override {
    const double pace = task.key == "fused" ? pace_of_fused : 1;
    Measured measured;
    for (const std::string& level : objects) {
      const double cost = task.key != "fused" ? 50 : level == "0" ? fused_default : fused_tuned;
      measured.verdicts.push_back(cost > 0 ? Verdict{.cost = cost * pace, .peak = 100 / pace}
                                           : Verdict{TrialStatus::wrong_result, "it is off"});
    }
    return measured;
  }
  Recollection recall(const TaskSummary&) override { return {}; }
  std::vector<Example> examples() override { return {}; }
  void record_trials(const TaskSummary& task, std::span<const Trial> batch) override {
    trials[task.key] += std::ssize(batch);
  }
  void record_winner(const TaskSummary&, const Winner&) override {}

  Outcome run(int64_t budget = 100, const Covers& incumbents = {}) {
    return tune(make_tasks(), *this, *this, *this,
                {.trials = budget, .regions = kRegions, .incumbents = incumbents});
  }
};

std::string cover_of(const Plan& plan) { return to_string(kRegions[0], cover_in(plan.covers, kRegions[0])); }

TEST(Planner, TakesTheCheaperCoverAndSaysWhatItBeat) {
  const Outcome outcome = Machine(80, 70).run();
  EXPECT_EQ(cover_of(outcome.plan), kFused);
  EXPECT_EQ(outcome.plan.schedules.at("fused").source, "tuned");
  EXPECT_EQ(outcome.progress.default_cost, 200);
  EXPECT_EQ(outcome.progress.estimated_cost, 140);
  using testing::FieldsAre;
  EXPECT_THAT(outcome.ratings.at("region"), testing::ElementsAre(FieldsAre(kFused, 70, true, true, false),
                                                                 FieldsAre(kApart, 100, false, false, true)));
}

TEST(Planner, SpendsTrialsOnlyOnWhatCouldWin) {
  Machine hopeless(130, 60);
  EXPECT_EQ(cover_of(hopeless.run().plan), kApart);
  EXPECT_EQ(hopeless.trials["fused"], 1);
  Machine close(108, 60);
  EXPECT_EQ(cover_of(close.run().plan), kFused);
}

TEST(Planner, ChangesNothingForAGainWithinTheNoise) {
  EXPECT_EQ(cover_of(Machine(99, 99).run().plan), kApart);
  EXPECT_EQ(cover_of(Machine(101, 101).run(100, {{"region", kFused}}).plan), kFused);
  EXPECT_EQ(cover_of(Machine(104, 104).run(100, {{"region", kFused}}).plan), kApart);
}

TEST(Planner, IsNotMisledByAMachineThatDrifts) {
  for (const auto& [cost, pace, cover] : {std::tuple(90, 1.5, kFused), std::tuple(110, 0.6, kApart)}) {
    Machine machine(cost, cost);
    machine.pace_of_fused = pace;
    EXPECT_EQ(cover_of(machine.run().plan), cover);
  }
}

TEST(Planner, AShortJobTunesThePlanThatItHas) {
  Machine machine(80, 80);
  const Outcome outcome = machine.run(4);
  EXPECT_EQ(machine.trials, (std::map<std::string, int64_t>{{"first", 2}, {"second", 2}}));
  EXPECT_EQ(cover_of(outcome.plan), kApart);
  EXPECT_EQ(cover_of(Machine(130, 130).run(0, {{"region", kFused}}).plan), kFused);
}

TEST(Planner, LeavesACoverWhoseTaskFails) {
  EXPECT_EQ(cover_of(Machine(0, 0).run(100, {{"region", kFused}}).plan), kApart);
}

// The second method takes 70 until the machine gets busy, and from then on 105.
TEST(Methods, OneThatWonClearlySurvivesASpellInWhichItIsJustBehind) {
  static constexpr Knob<int64_t> kMethod{.name = "method", .is_specific = true};
  struct Shared : Machine {
    int timings = 0;
    double when_busy;

    explicit Shared(double cost) : Machine(1, 1), when_busy(cost) {}
    std::vector<Built> build(const TaskSummary&, std::span<const Schedule> schedules) override {
      std::vector<Built> built;
      for (const Schedule& it : schedules) built.push_back({std::to_string(it[kMethod]) + to_json(it)});
      return built;
    }
    Measured measure(const TaskSummary&, std::span<const std::string> objects, Effort) override {
      Measured measured;
      const double second = ++timings <= 3 ? 70 : when_busy;
      for (const std::string& object : objects)
        measured.verdicts.push_back({.cost = object[0] == '1' ? second : 100});
      return measured;
    }
  };
  TaskSummary task{.key = "only", .count = 1, .weight = 1};
  task.space.add(kMethod, {{0, 1}, 0});
  task.space.add(kLevel, {{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, 0});
  task.default_schedule = task.space.defaults();
  for (const auto& [when_busy, method] : {std::pair(105.0, 1), std::pair(130.0, 0)}) {
    Shared machine(when_busy);
    const Outcome outcome = tune({&task, 1}, machine, machine, machine, {.trials = 32});
    EXPECT_EQ(outcome.plan.schedules.at("only").schedule[kMethod], method);
  }
}

TEST(Settling, ExcusesALossOnlyWhileTheMachineIsSlow) {
  const Progress gained{.default_cost = 100, .estimated_cost = 72};
  EXPECT_EQ(excused_loss(gained, 108), 0);
  EXPECT_NEAR(excused_loss(gained, 130), 0.05, 1e-9);
  EXPECT_NEAR(excused_loss(gained, 200), 0.07, 1e-9);
  EXPECT_EQ(excused_loss({.default_cost = 100, .estimated_cost = 100}, 200), 0);
}

TEST(Settling, ChallengesCloseCoversAndEveryWinner) {
  const auto challenger = [](double untuned, double tuned) {
    return challenger_to(Machine(untuned, tuned).run(), make_tasks());
  };
  EXPECT_EQ(cover_of(challenger(96, 96)), kApart);
  EXPECT_EQ(cover_of(challenger(104, 104)), kFused);
  EXPECT_EQ(cover_of(challenger(70, 70)), kFused);
  EXPECT_EQ(challenger(70, 66).schedules.at("fused").schedule[kLevel], 0);
  EXPECT_EQ(challenger(70, 50).schedules.at("fused").schedule[kLevel], 0);
}

TEST(Settling, TakesWhatIsClearlyFasterInTheModel) {
  const Plan fused = Machine(96, 96).run().plan;
  const Plan apart{fused.schedules};
  const std::vector<std::string> steps{"first", "second", "", "first", "second"};
  const TaskCosts apart_costs = costs_by_task(steps, {{40, 60, 0, 44, 56}});
  const Settlement overturned = settle_plans(kRegions, fused, {{"fused", 110}}, apart, apart_costs);
  EXPECT_EQ(cover_of(overturned.plan), kApart);
  EXPECT_EQ(overturned.cover_costs.at("region"), (TaskCosts{{kApart, 100}, {kFused, 110}}));
  EXPECT_EQ(settle_plans(kRegions, fused, {{"fused", 101}}, apart, apart_costs).plan, fused);
  // An agent may send no costs for the steps.
  EXPECT_EQ(settle_plans(kRegions, fused, {}, apart, costs_by_task(steps, {})).plan, fused);

  Plan other = fused;
  other.schedules.at("fused").schedule.set(kLevel, 3);
  EXPECT_EQ(settle_plans(kRegions, fused, {{"fused", 100}}, other, {{"fused", 95}}).plan, other);
  EXPECT_EQ(settle_plans(kRegions, fused, {{"fused", 100}}, other, {{"fused", 99}}).plan, fused);

  const TaskCosts gains = gains_of(Machine(70, 50).run().progress);
  EXPECT_NEAR(gains.at("fused"), 1.4, 0.01);
  EXPECT_EQ(settle_plans(kRegions, fused, {{"fused", 100}}, other, {{"fused", 85}}, gains).plan, fused);
  EXPECT_EQ(settle_plans(kRegions, fused, {{"fused", 100}}, other, {{"fused", 70}}, gains).plan, other);
}

}  // namespace
}  // namespace hone::tuner
