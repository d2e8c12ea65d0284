// Shares the budget. Each task's default is timed first, the heaviest first. After that, the next batch goes
// to the task that has had the least time for what it might still give the model.
#include "tuner/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "tuner/task_search.h"

namespace hone::tuner {
namespace {

constexpr int64_t kBatch = 8;
constexpr int64_t kBatchesToRescue = 4;
constexpr double kLongestSeconds = 600;

// As parts of a task's cost: the most that its search is expected to gain, and too little to search for.
constexpr double kLikelyGain = 0.3;
constexpr double kAtRoofline = 0.03;

// Of the time, for the last run-offs.
constexpr double kRunOffShare = 0.06;

struct Contender {
  TaskSearch search;
  double seconds = 0;  // Spent searching.
  double last_batch_seconds = 0;
  int64_t batches = 0;

  // Its part of the model's cost. Until that is measured, a guess that only orders the tasks.
  double weight() const {
    const TaskSummary& task = search.task();
    const double guess = static_cast<double>(task.flop) / 50 + static_cast<double>(task.bytes) / 10;
    return task.weight * search.progress().best_cost.value_or(guess);
  }
};

class Tuning {
 public:
  Tuning(std::span<const TaskSummary> tasks, const World& world, const Options& options)
      : options_(options), start_(options.clock()), open_ended_(!options.seconds && !options.trials) {
    if (options.seconds || open_ended_) seconds_ = options.seconds.value_or(kLongestSeconds);
    for (const TaskSummary& task : tasks)
      contenders_.push_back({{task, world, options.seed * tasks.size() + contenders_.size()}});
  }

  Outcome run() {
    time_defaults();
    const Ending ending = search();
    run_offs();
    Outcome outcome{.progress = progress(Phase::done),
                    .ending = options_.stop.stop_requested() ? Ending::stopped : ending};
    for (const Contender& contender : contenders_) {
      const TaskSummary& task = contender.search.task();
      const std::optional<Winner>& winner = contender.search.winner();
      outcome.plan[task.key] =
          winner ? PlanEntry{winner->schedule, "tuned"} : PlanEntry{task.default_schedule, "default"};
    }
    return outcome;
  }

 private:
  double elapsed() const { return options_.clock() - start_; }
  double seconds_left() const {
    return seconds_.value_or(std::numeric_limits<double>::infinity()) - options_.reserve_seconds - elapsed();
  }
  int64_t trials_left() const {
    return options_.trials ? *options_.trials - progress(Phase::search).trials : INT64_MAX;
  }

  std::vector<Contender*> heaviest_first() {
    std::vector<Contender*> order;
    for (Contender& contender : contenders_) order.push_back(&contender);
    std::ranges::sort(order, {},
                      [](const Contender* c) { return std::pair(-c->weight(), c->search.task().key); });
    return order;
  }

  // The heaviest task is timed however short the time, so that every job does something.
  void time_defaults() {
    bool first = true;
    for (Contender* contender : heaviest_first()) {
      if (options_.stop.stop_requested() || (!std::exchange(first, false) && seconds_left() <= 0)) return;
      if (trials_left() <= 0 && contender->search.start_is_a_trial()) continue;
      contender->search.start();
      report(Phase::defaults);
    }
  }

  // Counting batches where there is no limit on time keeps the search independent of the clock.
  double urgency(const Contender& contender) const {
    const bool lacks_any_schedule = !contender.search.winner() && contender.batches < kBatchesToRescue;
    if (lacks_any_schedule) return std::numeric_limits<double>::infinity();
    const double spent = seconds_ ? contender.seconds + 0.25 : static_cast<double>(contender.batches + 1);
    return contender.weight() * std::min(contender.search.headroom(), kLikelyGain) / spent /
           (1 + static_cast<double>(contender.search.fruitless_batches()) / 2);
  }

  Ending search() {
    while (!options_.stop.stop_requested()) {
      if (trials_left() <= 0) return Ending::trials;
      const double room = seconds_left() - kRunOffShare * seconds_.value_or(0);
      if (room <= 0) return Ending::time;
      Ending ending = Ending::exhausted;
      Contender* next = nullptr;
      for (Contender& contender : contenders_) {
        if (!contender.search.can_search()) continue;
        // A number of trials is obeyed to the letter.
        const bool at_roofline = !options_.trials && contender.search.headroom() < kAtRoofline;
        if (at_roofline || (open_ended_ && contender.search.has_converged())) {
          ending = std::min(ending, Ending::converged);
        } else if (contender.last_batch_seconds > room) {
          ending = Ending::time;
        } else if (next == nullptr || urgency(contender) > urgency(*next)) {
          next = &contender;
        }
      }
      if (next == nullptr) return ending;
      const double before = elapsed();
      next->search.search(std::min(kBatch, trials_left()));
      next->seconds += next->last_batch_seconds = elapsed() - before;
      ++next->batches;
      report(Phase::search);
    }
    return Ending::stopped;
  }

  void run_offs() {
    for (Contender* contender : heaviest_first()) {
      if (options_.stop.stop_requested()) return;
      if (contender->last_batch_seconds > seconds_left() || !contender->search.has_finalists()) continue;
      contender->search.run_off();
      report(Phase::run_off);
    }
  }

  Progress progress(Phase phase) const {
    Progress now{.phase = phase, .elapsed_seconds = elapsed()};
    if (seconds_) now.seconds_left = std::max(*seconds_ - now.elapsed_seconds, 0.0);
    for (const Contender& contender : contenders_) {
      const TaskProgress& task = now.tasks.emplace_back(contender.search.progress());
      now.trials += task.trials;
      now.failures += contender.search.failures();
      now.default_cost +=
          contender.search.task().weight * task.default_cost.value_or(task.best_cost.value_or(0));
      now.estimated_cost += contender.search.task().weight * task.best_cost.value_or(0);
    }
    return now;
  }

  void report(Phase phase) const {
    if (options_.on_progress) options_.on_progress(progress(phase));
  }

  const Options& options_;
  double start_;
  bool open_ended_;
  std::optional<double> seconds_;
  std::deque<Contender> contenders_;
};

}  // namespace

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Outcome tune(std::span<const TaskSummary> tasks, Builder& builder, Measurer& measurer, History& history,
             const Options& options) {
  CostModel model;
  for (const Example& example : history.examples()) model.learn(example);
  return Tuning(tasks, {builder, measurer, history, model}, options).run();
}

}  // namespace hone::tuner
