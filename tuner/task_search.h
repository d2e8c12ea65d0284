// Inside this folder: the search for one task's best schedule.
//
// Challengers are timed beside the incumbent, and their costs are kept as multiples of its cost, so that a
// machine's drift favours none. A challenger replaces the incumbent only by winning a second, longer timing.
// Several batches may be under way at once, on different devices, each beside whichever schedule was then the
// incumbent.
//
// An incumbent may be a draft (see `Builder::draft`). It is logged as the winner only once the trusted
// compiler has produced the same code. If the code differs, the last trusted incumbent returns, and the
// rebuilt schedule challenges it.
#pragma once

#include <limits>
#include <map>
#include <optional>
#include <set>

#include "tuner/batch_price.h"
#include "tuner/lanes.h"
#include "tuner/proposer.h"
#include "tuner/tuner.h"

namespace hone::tuner {

struct World {
  Builder& builder;
  Measurer& measurer;
  History& history;
  CostModel& model;
  Lanes& lanes;
  const Options& options;
  const TaskSummary*& set_up_task;  // With only one device, the task that was timed last. Otherwise null.
};

class TaskSearch {
 public:
  TaskSearch(const TaskSummary& task, const World& world, uint64_t seed);

  // Times the default, and the history's winner or else its best trial. Each is a trial only if it is new.
  void start();
  int64_t trials_to_start() const;
  // Tries up to `count` new schedules.
  void search(size_t count);
  // Times the few best against each other.
  void run_off();
  // If the winner is a draft, checks it against the trusted compiler's code. It may ship only after this.
  void confirm_winner();
  bool has_draft_winner() const { return incumbent_ && incumbent_->is_draft; }

  bool is_started() const { return started_; }
  bool has_rival() const { return has_rival_; }
  bool can_search() const { return started_ && !exhausted_ && progress_.refusal.empty(); }
  // Whether a schedule other than the default has been timed, here or earlier, or there is none to time.
  bool is_searched() const { return has_rival_ || (exhausted_ && unjudged_batches_ == 0); }
  // The fraction of the best cost that lies above the roofline, or 1 if the device's peak is unknown.
  double headroom() const;
  // The best cost, as the flop that the device would do in that time at its peak. Drift in the machine's
  // speed cancels out in this unit.
  std::optional<double> cost_in_flop() const;
  bool has_converged() const;
  bool has_finalists() const { return finalists().size() > 1; }
  // Expected durations in seconds, from `BatchPrice`.
  double first_timing_price() const { return price_.first_timing(1, is_set_up()); }
  double batch_price(int64_t count) const { return price_.batch(count, is_set_up()); }
  double run_off_price() const { return price_.run_off(std::ssize(finalists()), is_set_up()); }
  int64_t fruitless_batches() const { return fruitless_; }
  int64_t failures() const { return failures_; }

  const TaskSummary& task() const { return task_; }
  const TaskProgress& progress() const { return progress_; }
  const std::optional<Winner>& winner() const { return winner_; }

 private:
  // The cost given to a schedule that is ruled out: it failed, or it compiles to the same code as another.
  static constexpr double kOut = std::numeric_limits<double>::infinity();

  struct Entrant {
    Schedule schedule;
    std::string object;
    std::string code_hash;
    Verdict verdict;
    bool is_new = false;  // Never measured before, so its next timing counts as a trial.
    std::string agent;
    bool is_draft = false;
  };

  bool is_set_up() const { return world_.set_up_task == &task_; }
  std::optional<Schedule> rival_to_start() const;
  std::vector<Entrant> build(const std::vector<Schedule>& schedules, bool takes_drafts = false);
  // Compiles the entrants. Drops those that fail to build, and new ones whose code is another schedule's.
  std::vector<Entrant> compile(std::vector<Entrant> wanted, bool takes_drafts);
  // Rebuilds the drafts among these with the trusted compiler, and removes any that it cannot build. Returns
  // whether nothing changed.
  bool confirm(std::vector<Entrant>& entrants);
  // Measures the entrants. After a failure among drafts, it rebuilds them with the trusted compiler, and
  // measures again if any code changed or the measurement was refused.
  Measured measure_truly(std::vector<Entrant>& entrants, Effort effort);
  // Measures the entrants and keeps those that pass their check, with costs scaled to the incumbent's. False
  // if the timing was dropped or refused.
  bool measure(std::vector<Entrant>& entrants, Effort effort);
  // Counts the entrant's measurement as a trial, and returns the record for the history.
  Trial count_trial(const Entrant& entrant, std::optional<double> baseline_cost,
                    std::optional<double> relative_cost = {});
  // Gives the promising entrants a second timing against the incumbent. A task has one such timing at a time,
  // since each would outdate the others, so a batch may queue its entrants for the one under way. False if
  // the timing was dropped or refused.
  bool challenge(std::vector<Entrant> entrants);
  bool time_challengers();
  // Makes the best of these the incumbent, if it is clearly better. The incumbent, if any, is the first.
  void crown(const std::vector<Entrant>& entrants);
  void enthrone(const Entrant& entrant);
  void dethrone();
  // The factor from `costs_` to reported costs. Other load only ever slows a device down, so the fastest pace
  // seen is the one that is comparable between tasks.
  double pace() const { return paces_.empty() ? 1 : *paces_.begin(); }
  std::vector<Schedule> finalists() const;

  const TaskSummary& task_;
  World world_;
  uint64_t seed_;
  std::optional<Proposer> proposer_;
  Costs costs_;
  std::optional<double> default_cost_;
  std::multiset<double> paces_;          // For each timing, the measured cost over the cost in `costs_`.
  std::multiset<double> peaks_;          // Readings of the device's peak, in flop per unit of `costs_`.
  std::map<Schedule, double> recalled_;  // The relative costs of earlier jobs' trials.
  // A cost multiplier for each method (see `method_of`) that has lost the incumbency: the square root of the
  // ratio that it lost by. Other load on the machine can reverse two methods' order for a while, so this
  // gives the lost timing as much weight as a new one.
  std::map<Schedule, double> handicaps_;
  std::set<std::string> known_code_;
  std::set<Schedule> failed_;  // In this job.
  std::optional<Winner> winner_;
  std::optional<Entrant> incumbent_;
  std::optional<Entrant> trusted_;    // The last incumbent that was not a draft.
  double confirm_at_ = 0;             // The clock time before which `search` does not confirm a draft.
  std::vector<Entrant> challengers_;  // Candidates that wait for a second timing.
  TaskProgress progress_;
  BatchPrice price_;
  int64_t unjudged_batches_ = 0;  // Batches that are under way, or were dropped or refused.
  int64_t fruitless_ = 0;
  int64_t failures_ = 0;
  bool started_ = false;
  bool exhausted_ = false;
  bool has_rival_ = false;
  bool is_challenged_ = false;
};

}  // namespace hone::tuner
