// Shares one budget of time or trials among a model's tasks:
//
//   time the default schedules of the plan's tasks, the costliest first
//   time the default schedules of the regions' alternatives
//   repeat: give a batch of trials to the most urgent task, and choose the regions' covers again
//   try one schedule for each of the plan's tasks that has had no batch (the sweep)
//   time each task's few best schedules against each other (the run-offs)
//
// A task's urgency is its cost in the model, times the fraction that tuning might still save, over the time
// spent on it. So a task of 6 ms that might save 30% gets about nine times the search of a task of 2 ms that
// is within 10% of the device's peak. Batches without progress lower the urgency. Nothing starts that is not
// expected to end in time.
#include "tuner/tuner.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <utility>

#include "tuner/planner.h"
#include "tuner/task_search.h"

namespace hone::tuner {
namespace {

constexpr int64_t kBatch = 8;

// A task with no schedule that passes its check goes before all others, for up to this many batches.
constexpr double kBatchesToRescue = 4;

// A batch is expected to take at least this, and each task starts as if it had had one.
constexpr double kLeastBatchSeconds = 0.25;

// The flop and bytes per nanosecond that are assumed for a task that has not been timed.
constexpr double kGuessedFlop = 50;
constexpr double kGuessedBytes = 10;

// As fractions of a task's cost: the most that its search is expected to gain, and the headroom below which
// it is at its roofline and not worth searching.
constexpr double kLikelyGain = 0.3;
constexpr double kAtRoofline = 0.03;

// As fractions of a task's cost: what more trials may gain on a default schedule, and on a tuned one.
constexpr double kHopeOfDefault = 0.15;
constexpr double kHopeOfWinner = 0.08;

// The largest share of the remaining time and trials that one round of timing alternatives' defaults may use.
constexpr double kExplorationShare = 0.4;

// The fraction of the time that is held back for the final run-offs.
constexpr double kRunOffShare = 0.06;

// The largest share of the time and trials that is held back for the tasks that have had no batch.
constexpr double kSweepShare = 1.0 / 3;

// A reference kernel is scalar, and takes about this many times a task's guessed cost.
constexpr double kReferenceSlowdown = 50;

struct Contender {
  TaskSearch search;
  Planner::Role role;
  double seconds = 0;  // Spent searching.
  double start_seconds = 0;
  double last_batch_seconds = 0;
  int64_t batches = 0;
  int64_t under_way = 0;

  // The cost of one call of the kernel, in nanoseconds, guessed from its flop and bytes.
  double guessed_cost() const {
    const TaskSummary& task = search.task();
    return 1 + static_cast<double>(task.flop) / kGuessedFlop +
           static_cast<double>(task.bytes) / kGuessedBytes;
  }

  // The part of the model's cost that is at stake. Until that is measured, a guess that only orders the
  // tasks.
  double weight() const { return role.stake * search.progress().best_cost.value_or(guessed_cost()); }

  // The largest batch that is expected to end in time.
  int64_t batch_within(double room) const {
    int64_t count = kBatch;
    while (count > 0 && search.batch_price(count) > room) --count;
    return count;
  }

  bool awaits_first_batch() const {
    return role.count > 0 && search.can_search() && !search.is_searched() && under_way == 0;
  }

  double hope() const {
    if (!search.can_search()) return 0;
    const double likely = search.is_searched() ? kHopeOfWinner : kHopeOfDefault;
    return std::clamp(search.headroom(), 0.0, likely / (1 + static_cast<double>(search.fruitless_batches())));
  }
};

class Tuning {
 public:
  Tuning(std::span<const TaskSummary> tasks, Builder& builder, Measurer& measurer, History& history,
         const Options& options)
      : options_(options),
        start_(options.clock()),
        open_ended_(!options.seconds && !options.trials),
        model_(options.model ? options.model : std::make_shared<CostModel>()),
        planner_(tasks, options.regions, options.incumbents),
        lanes_([&measurer] { return measurer.width(); }) {
    model_->catch_up(history);
    const World world{builder, measurer, history, *model_, lanes_, options, set_up_task_};
    if (options.seconds || open_ended_) seconds_ = options.seconds.value_or(options.longest_seconds);
    for (const TaskSummary& task : tasks)
      contenders_.push_back({{task, world, options.seed * tasks.size() + contenders_.size()}});
    replan();
  }

  Outcome run() {
    Ending ending = start_and_search();
    const bool uses_reserve =
        seconds_ && options_.least_reserve_seconds &&
        std::ranges::none_of(contenders_, [](const Contender& c) { return c.search.has_rival(); });
    if (uses_reserve) {
      reserve_seconds_ = *options_.least_reserve_seconds;
      ending = start_and_search();
    }
    run_offs();
    lanes_.wait_for_all();
    confirm_winners();
    replan(true);
    Outcome outcome{.plan = {.covers = planner_.covers()},
                    .ratings = planner_.ratings(),
                    .progress = progress(Phase::done),
                    .ending = options_.stop.stop_requested() ? Ending::stopped : ending,
                    .has_used_reserve = uses_reserve};
    for (const Contender& contender : contenders_) {
      const TaskSummary& task = contender.search.task();
      const std::optional<Winner>& winner = contender.search.winner();
      outcome.plan.schedules[task.key] = winner && contender.search.is_searched()
                                             ? PlanEntry{winner->schedule, "tuned"}
                                             : PlanEntry{task.default_schedule, "default"};
    }
    return outcome;
  }

 private:
  Ending start_and_search() {
    time_defaults();
    lanes_.wait_for_all();
    explore();
    Ending ending = search();
    // If the search ends early, the rest of the budget goes to alternatives that have not been timed.
    while ((ending == Ending::converged || ending == Ending::exhausted) && explore()) ending = search();
    lanes_.wait_for_all();
    return ending;
  }

  // Chooses the regions' covers again. Tasks are timed at different moments, on a machine whose speed drifts.
  // So where the device measures its peak flop rate beside each timing, a task's cost is multiplied by its
  // own peak and divided by the median peak of all tasks.
  void replan(bool is_last = false) {
    std::vector<double> peaks;
    for (const Contender& contender : contenders_) {
      const std::optional<double> flop = contender.search.cost_in_flop();
      if (flop && contender.search.winner()) peaks.push_back(*flop / contender.search.winner()->cost);
    }
    std::ranges::sort(peaks);
    std::vector<Estimate> estimates;
    for (const Contender& contender : contenders_) {
      const TaskSearch& search = contender.search;
      Estimate& estimate =
          estimates.emplace_back(Estimate{.is_searched = search.is_searched(), .hope = contender.hope()});
      if (!search.is_started()) continue;
      estimate.has_failed = !search.winner() && !search.progress().default_fault.empty();
      if (!search.winner()) continue;
      const std::optional<double> flop = search.cost_in_flop();
      estimate.cost = flop ? *flop / peaks[peaks.size() / 2] : search.winner()->cost;
    }
    planner_.update(std::move(estimates), is_last);
    for (size_t task = 0; task < contenders_.size(); ++task) contenders_[task].role = planner_.role_of(task);
  }

  double elapsed() const { return options_.clock() - start_; }
  double seconds_left() const {
    return seconds_.value_or(std::numeric_limits<double>::infinity()) - reserve_seconds_ - elapsed();
  }
  int64_t trials_left() const {
    if (!options_.trials) return INT64_MAX;
    int64_t left = *options_.trials - promised_trials_;
    for (const Contender& contender : contenders_) left -= contender.search.progress().trials;
    return left;
  }

  // Whether `count` trials are left. A batch in flight may use fewer trials than it reserved, so this waits
  // for such batches before it says no.
  bool await_trials(int64_t count) {
    while (trials_left() < count && lanes_.wait_for_one()) {
    }
    return trials_left() >= count;
  }

  void launch(Phase phase, int64_t trials, std::function<void()> batch) {
    promised_trials_ += trials;
    lanes_.start([this, phase, trials, batch = std::move(batch)] {
      batch();
      promised_trials_ -= trials;
      replan();
      if (options_.on_progress) options_.on_progress(progress(phase));
    });
  }

  std::vector<Contender*> heaviest_first() {
    std::vector<Contender*> order;
    for (Contender& contender : contenders_) order.push_back(&contender);
    std::ranges::sort(order, {},
                      [](const Contender* c) { return std::pair(-c->weight(), c->search.task().key); });
    return order;
  }

  // The expected seconds to build and time a task's default, scaled from the largest task started so far.
  double start_price(const Contender& contender) const {
    if (largest_started_ == nullptr) return 0;
    return largest_started_->start_seconds * contender.guessed_cost() / largest_started_->guessed_cost();
  }

  // The first task is timed if any time is left or it takes under a second, so that a short job still does
  // something.
  bool has_time_to_start(const Contender& contender, bool is_first) const {
    if (is_first) return seconds_left() > 0 || kReferenceSlowdown * contender.guessed_cost() < 1e9;
    return start_price(contender) < seconds_left();
  }

  void start(Contender& contender) {
    launch(Phase::defaults, contender.search.trials_to_start(), [this, &contender] {
      const double before = elapsed();
      contender.search.start();
      contender.start_seconds = elapsed() - before;
      if (largest_started_ == nullptr || contender.guessed_cost() > largest_started_->guessed_cost())
        largest_started_ = &contender;
    });
  }

  // Times the default schedules of the tasks in the incumbent plan and in the untuned plan.
  void time_defaults() {
    bool is_first = largest_started_ == nullptr;
    for (Contender* contender : heaviest_first()) {
      lanes_.wait_for_room();
      if (options_.stop.stop_requested()) return;
      if (contender->search.is_started() || contender->role.stake + contender->search.task().weight == 0)
        continue;
      if (!await_trials(contender->search.trials_to_start()) || !has_time_to_start(*contender, is_first))
        continue;
      is_first = false;
      start(*contender);
    }
  }

  // The tasks that have not been timed, region by region. Regions that earlier jobs have measured go last.
  std::vector<Contender*> unexplored() {
    const std::vector<std::vector<size_t>> regions = planner_.tasks_by_region();
    const auto is_new = [&](size_t task) { return contenders_[task].search.trials_to_start() > 0; };
    std::vector<Contender*> order;
    for (const bool wants_new : {true, false}) {
      for (const std::vector<size_t>& tasks : regions) {
        if (std::ranges::any_of(tasks, is_new) != wants_new) continue;
        for (const size_t task : tasks) {
          Contender* contender = &contenders_[task];
          if (!contender->search.is_started() && std::ranges::count(order, contender) == 0)
            order.push_back(contender);
        }
      }
    }
    return order;
  }

  // Times the defaults of alternatives, and says whether there was room for any.
  bool explore() {
    const double kept_seconds = seconds_ ? (1 - kExplorationShare) * std::max(seconds_left(), 0.0) : 0;
    const auto spare_trials =
        trials_left() - std::ranges::count_if(contenders_, &Contender::awaits_first_batch);
    double trials = kExplorationShare * static_cast<double>(spare_trials);
    bool has_started = false;
    for (Contender* contender : unexplored()) {
      lanes_.wait_for_room();
      const auto price = static_cast<double>(contender->search.trials_to_start());
      if (options_.stop.stop_requested() || price > std::max(trials, 0.0)) break;
      if (start_price(*contender) >= seconds_left() - kept_seconds) continue;
      trials -= price;
      has_started = true;
      start(*contender);
    }
    lanes_.wait_for_all();
    return has_started;
  }

  // Counting batches where there is no limit on time keeps the search independent of the clock.
  double urgency(const Contender& contender) const {
    const auto under_way = static_cast<double>(contender.under_way);
    const double batches = static_cast<double>(contender.batches) + under_way;
    if (!contender.search.winner() && batches < kBatchesToRescue)
      return std::numeric_limits<double>::infinity();
    const double batch_seconds = std::max(contender.last_batch_seconds, kLeastBatchSeconds);
    const double spent =
        seconds_ ? contender.seconds + kLeastBatchSeconds + under_way * batch_seconds : batches + 1;
    return contender.weight() * std::min(contender.search.headroom(), kLikelyGain) / spent /
           (1 + static_cast<double>(contender.search.fruitless_batches()) / 2);
  }

  // What the tasks that have had no batch need for one schedule each.
  struct Sweep {
    int64_t trials = 0;
    double seconds = 0;
  };

  Sweep sweep_to_come() const {
    Sweep sweep;
    double margin = 0;  // Even the last task in the sweep needs room for a second timing.
    for (const Contender& contender : contenders_) {
      if (!contender.awaits_first_batch()) continue;
      ++sweep.trials;
      sweep.seconds += contender.search.first_timing_price();
      margin = std::max(margin, contender.search.batch_price(1) - contender.search.first_timing_price());
    }
    const auto most_trials =
        static_cast<int64_t>(kSweepShare * static_cast<double>(options_.trials.value_or(0)));
    return {std::min(sweep.trials, std::max<int64_t>(most_trials, 1)),
            std::min(sweep.seconds + margin,
                     kSweepShare * std::max(seconds_.value_or(0) - reserve_seconds_, 0.0))};
  }

  Ending search() {
    while (true) {
      lanes_.wait_for_room();
      const bool has_trials = await_trials(1);
      if (options_.stop.stop_requested()) return Ending::stopped;
      if (!has_trials) return Ending::trials;
      const double room = seconds_left() - kRunOffShare * seconds_.value_or(0);
      if (room <= 0) return Ending::time;
      const Sweep sweep = sweep_to_come();
      const int64_t spare_trials = trials_left() - sweep.trials;
      Ending ending = Ending::exhausted;
      Contender* next = nullptr;
      Contender* unsearched = nullptr;
      const auto offer = [this](Contender*& chosen, Contender& contender) {
        if (chosen == nullptr || urgency(contender) > urgency(*chosen)) chosen = &contender;
      };
      for (Contender& contender : contenders_) {
        if (!contender.search.can_search() || contender.role.stake == 0) continue;
        if (contender.awaits_first_batch() && contender.batch_within(room) > 0) offer(unsearched, contender);
        // With a budget of trials, a task is searched even at its roofline, so that all of them are used.
        const bool at_roofline = !options_.trials && contender.search.headroom() < kAtRoofline;
        if (at_roofline || (open_ended_ && contender.search.has_converged())) {
          ending = std::min(ending, Ending::converged);
        } else if (contender.batch_within(room) == 0) {
          ending = Ending::time;
        } else {
          offer(next, contender);
        }
      }
      const int64_t spare =
          next == nullptr ? 0 : std::min(next->batch_within(room - sweep.seconds), spare_trials);
      if (spare > 0) {
        search_batch(*next, spare);
      } else if (unsearched != nullptr) {
        search_batch(*unsearched, 1);
      } else if (next != nullptr) {
        search_batch(*next, std::min(next->batch_within(room), trials_left()));
      } else if (!lanes_.wait_for_one()) {
        return ending;
      }
    }
  }

  void search_batch(Contender& contender, int64_t count) {
    ++contender.under_way;
    launch(Phase::search, count, [this, &contender, count] {
      const double before = elapsed();
      contender.search.search(count);
      contender.seconds += contender.last_batch_seconds = elapsed() - before;
      ++contender.batches;
      --contender.under_way;
    });
  }

  void run_offs() {
    for (Contender* contender : heaviest_first()) {
      lanes_.wait_for_room();
      if (options_.stop.stop_requested()) return;
      if (contender->role.stake == 0 || !contender->search.has_finalists() ||
          contender->search.run_off_price() > seconds_left())
        continue;
      launch(Phase::run_off, 0, [contender] { contender->search.run_off(); });
    }
  }

  // This is done even if the time is up, since a draft winner's trusted code has never been checked.
  void confirm_winners() {
    for (Contender& contender : contenders_) {
      lanes_.wait_for_room();
      if (contender.search.has_draft_winner() && !options_.stop.stop_requested())
        launch(Phase::run_off, 0, [&contender] { contender.search.confirm_winner(); });
    }
    lanes_.wait_for_all();
  }

  Progress progress(Phase phase) const {
    Progress now{.phase = phase, .elapsed_seconds = elapsed()};
    if (seconds_) now.seconds_left = std::max(*seconds_ - now.elapsed_seconds, 0.0);
    for (const Contender& contender : contenders_) {
      TaskProgress& task = now.tasks.emplace_back(contender.search.progress());
      task.count = contender.role.count;
      now.trials += task.trials;
      now.failures += contender.search.failures();
      now.default_cost +=
          contender.search.task().weight * task.default_cost.value_or(task.best_cost.value_or(0));
      now.estimated_cost += contender.role.weight * task.best_cost.value_or(0);
    }
    return now;
  }

  const Options& options_;
  double reserve_seconds_ = options_.reserve_seconds;
  double start_;
  bool open_ended_;
  std::optional<double> seconds_;
  int64_t promised_trials_ = 0;  // Reserved by the batches in flight.
  std::shared_ptr<CostModel> model_;
  Planner planner_;
  std::deque<Contender> contenders_;
  const Contender* largest_started_ = nullptr;
  const TaskSummary* set_up_task_ = nullptr;
  Lanes lanes_;  // Last, so that its batches end before what they use.
};

}  // namespace

Outcome tune(std::span<const TaskSummary> tasks, Builder& builder, Measurer& measurer, History& history,
             const Options& options) {
  return Tuning(tasks, builder, measurer, history, options).run();
}

}  // namespace hone::tuner
