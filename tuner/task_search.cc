// One batch of a task's search:
//
//   propose new schedules and compile them
//   time them briefly, beside the incumbent
//   scale each timing by the incumbent's recorded cost over its cost in this batch
//   time the best two again, for longer, if they look at least 1% faster than the incumbent
//   make the faster one the incumbent, if it still wins by 0.4%
//
// For example, the incumbent is recorded at 100 us. On a busier machine it takes 110 and a candidate takes
// 99. The candidate is recorded at 99 * 100 / 110 = 90, and so gets the second timing.
#include "tuner/task_search.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hone::tuner {
namespace {

// As fractions of the incumbent's cost: what earns a second timing, what wins it, what counts as progress,
// and what earns a place in the last run-off.
constexpr double kPromising = 0.99;
constexpr double kWinning = 0.996;
constexpr double kProgress = 0.985;
constexpr double kClose = 1.02;

constexpr int kMostStarts = 3;
constexpr size_t kChallengers = 2;
constexpr size_t kFinalists = 4;
// Batches without progress before the search turns to changing one knob at a time, and before it may count as
// converged.
constexpr int64_t kBatchesToEvolve = 2;
constexpr int64_t kBatchesToConverge = 4;

// Above this many batches in flight, reuse one ranking: re-ranking for each would leave devices idle.
constexpr int64_t kCrowd = 4;

double median_of(const std::multiset<double>& values) {
  return *std::next(values.begin(), std::ssize(values) / 2);
}

// A schedule's method is the values of its `is_specific` knobs, such as which Winograd variant it uses.
Schedule method_of(const Space& space, Schedule schedule) {
  for (const Decision& decision : space.decisions()) {
    if (!decision.is_specific) schedule.values.erase(decision.knob);
  }
  return schedule;
}

}  // namespace

TaskSearch::TaskSearch(const TaskSummary& task, const World& world, uint64_t seed)
    : task_(task), world_(world), seed_(seed), progress_{task.key, task.kind, task.shape, task.count} {
  const Recollection past = world_.history.recall(task_);
  if (past.winner && task_.space.contains(past.winner->schedule)) winner_ = past.winner;
  for (const Trial& trial : past.trials) {
    if (!task_.space.contains(trial.schedule)) continue;
    costs_[trial.schedule] = kOut;
    if (trial.verdict.status == TrialStatus::ok) {
      recalled_[trial.schedule] = trial.relative_cost.value_or(kOut);
    } else {
      recalled_.erase(trial.schedule);
    }
    known_code_.insert(trial.code_hash);
    if (trial.schedule == task_.default_schedule) progress_.default_fault = trial.verdict.detail;
  }
  if (winner_) progress_.best_cost = winner_->cost;
  has_rival_ = winner_.has_value();
  exhausted_ = task_.space.size() == 1;
}

Trial TaskSearch::count_trial(const Entrant& entrant, std::optional<double> baseline_cost,
                              std::optional<double> relative_cost) {
  Trial trial{entrant.schedule, entrant.code_hash, entrant.verdict,
              baseline_cost,    relative_cost,     entrant.agent};
  if (relative_cost) world_.model.learn({task_.kind, task_.traits, entrant.schedule, *relative_cost});
  if (entrant.is_new) ++progress_.trials;
  if (entrant.schedule == task_.default_schedule) progress_.default_fault = entrant.verdict.detail;
  if (entrant.verdict.status == TrialStatus::ok) return trial;
  ++failures_;
  failed_.insert(entrant.schedule);
  costs_[entrant.schedule] = kOut;
  if (trusted_ && trusted_->schedule == entrant.schedule) trusted_.reset();
  if (winner_ && winner_->schedule == entrant.schedule) dethrone();
  return trial;
}

bool TaskSearch::measure(std::vector<Entrant>& entrants, Effort effort) {
  if (entrants.empty()) return true;
  const double incumbents_cost = incumbent_ ? incumbent_->verdict.cost : 0;
  const std::optional<Schedule> incumbents_schedule =
      incumbent_ ? std::optional(incumbent_->schedule) : std::nullopt;
  const bool is_alone = world_.lanes.under_way() == 1 && world_.measurer.width() == 1;
  const bool was_set_up =
      std::exchange(world_.set_up_task, is_alone ? &task_ : nullptr) == &task_ && is_alone;
  const double before = world_.options.clock();
  const Measured measured = measure_truly(entrants, effort);
  if (!measured.refusal.empty() || measured.verdicts.empty()) {
    if (progress_.refusal.empty()) progress_.refusal = measured.refusal;
    entrants.clear();
    return false;
  }

  const Verdict& first = measured.verdicts[0];
  const std::optional<double> baseline =
      first.status == TrialStatus::ok ? std::optional(first.cost) : std::nullopt;
  price_.hear_timing(
      world_.options.clock() - before, std::ssize(entrants), effort, was_set_up,
      baseline && world_.options.costs_are_times ? std::optional(*baseline / 1e9) : std::nullopt);
  // The incumbent comes first, unless it could not be built again.
  const double scale =
      baseline && entrants[0].schedule == incumbents_schedule ? incumbents_cost / *baseline : 1;
  if (baseline) paces_.insert(1 / scale);
  if (baseline && first.peak > 0) peaks_.insert(first.peak / scale);
  if (!started_ && entrants.back().schedule == task_.default_schedule &&
      measured.verdicts.back().status == TrialStatus::ok)
    default_cost_ = measured.verdicts.back().cost;
  std::vector<Trial> trials;
  for (size_t i = 0; i < entrants.size(); ++i) {
    Entrant& entrant = entrants[i];
    entrant.verdict = measured.verdicts[i];
    entrant.agent = measured.agent;
    if (failed_.contains(entrant.schedule)) continue;
    const bool ok = entrant.verdict.status == TrialStatus::ok;
    const bool comparable = ok && default_cost_ && (baseline || !started_);
    if (!ok || entrant.is_new)
      trials.push_back(
          count_trial(entrant, baseline,
                      comparable ? std::optional(entrant.verdict.cost * scale / default_cost_.value_or(1))
                                 : std::nullopt));
    const auto handicap = handicaps_.find(method_of(task_.space, entrant.schedule));
    if (ok)
      costs_[entrant.schedule] = entrant.verdict.cost *=
          scale * (handicap == handicaps_.end() ? 1 : handicap->second);
    entrant.is_new = false;
  }
  if (!trials.empty()) world_.history.record_trials(task_, trials);
  std::erase_if(entrants, [&](const Entrant& entrant) { return failed_.contains(entrant.schedule); });
  return true;
}

void TaskSearch::crown(const std::vector<Entrant>& entrants) {
  if (entrants.empty()) return;
  const Entrant& best =
      *std::ranges::min_element(entrants, {}, [](const Entrant& entrant) { return entrant.verdict.cost; });
  const Entrant& chosen = best.verdict.cost < kWinning * entrants[0].verdict.cost ? best : entrants[0];
  handicaps_[method_of(task_.space, entrants[0].schedule)] =
      std::sqrt(entrants[0].verdict.cost / chosen.verdict.cost);
  has_rival_ = has_rival_ || entrants.size() > 1 || best.schedule != task_.default_schedule;
  enthrone(chosen);
}

void TaskSearch::enthrone(const Entrant& entrant) {
  incumbent_ = entrant;
  if (trusted_ && trusted_->schedule == entrant.schedule && trusted_->object == entrant.object)
    incumbent_->is_draft = false;
  if (!incumbent_->is_draft) trusted_ = incumbent_;
  handicaps_.erase(method_of(task_.space, incumbent_->schedule));
  winner_ = {incumbent_->schedule, incumbent_->verdict.cost * pace()};
  if (default_cost_) progress_.default_cost = *default_cost_ * pace();
  progress_.best_cost = winner_->cost;
  if (!peaks_.empty() && task_.least_flop > 0)
    progress_.least_cost = static_cast<double>(task_.least_flop) / median_of(peaks_) * pace();
  progress_.gflops = static_cast<double>(task_.flop) / winner_->cost;
  if (is_searched() && !has_draft_winner()) world_.history.record_winner(task_, *winner_);
}

void TaskSearch::dethrone() {
  winner_.reset();
  incumbent_.reset();
  handicaps_.clear();
  has_rival_ = false;
}

int64_t TaskSearch::trials_to_start() const {
  const bool new_default = !costs_.contains(task_.default_schedule) || !progress_.default_fault.empty();
  const bool new_winner =
      winner_ && winner_->schedule != task_.default_schedule && !costs_.contains(winner_->schedule);
  return (new_default ? 1 : 0) + (new_winner ? 1 : 0);
}

// The schedule to time beside the default at the start: the logged winner, or else the best earlier trial. A
// winner may have failed or been withdrawn, and the search never proposes an earlier trial again.
std::optional<Schedule> TaskSearch::rival_to_start() const {
  if (winner_)
    return winner_->schedule == task_.default_schedule ? std::nullopt : std::optional(winner_->schedule);
  std::optional<Schedule> best;
  for (const auto& [schedule, relative_cost] : recalled_) {
    if (schedule == task_.default_schedule) continue;
    if (!best || relative_cost < recalled_.at(*best)) best = schedule;
  }
  return best;
}

void TaskSearch::start() {
  // A default that failed gets another chance in each job, because everything else falls back on it.
  if (!progress_.default_fault.empty()) costs_.erase(task_.default_schedule);
  std::vector<Entrant> entrants;
  for (int starts = 0; starts < kMostStarts; ++starts) {
    const std::optional<Schedule> rival = rival_to_start();
    std::vector<Schedule> schedules{task_.default_schedule};
    if (rival) schedules.insert(schedules.begin(), *rival);
    for (const Schedule& schedule : schedules) recalled_.erase(schedule);
    entrants = build(schedules);
    measure(entrants, rival ? Effort::run_off : Effort::quick);
    if (!rival || !failed_.contains(*rival) || !rival_to_start()) break;
  }
  crown(entrants);
  // No earlier trial beat the winner side by side, so none is recorded as cheaper than the incumbent.
  for (const auto& [schedule, relative_cost] : std::exchange(recalled_, {})) {
    if (default_cost_ && incumbent_)
      costs_[schedule] = std::max(relative_cost * *default_cost_, incumbent_->verdict.cost);
  }
  started_ = true;
}

void TaskSearch::search(size_t count) {
  // The proposer is created as late as possible, so that its hints include other tasks' new winners.
  if (!proposer_) proposer_.emplace(task_, world_.model, world_.history.hints(task_), seed_);
  const bool was_searched = is_searched();
  const bool crowded = world_.lanes.under_way() > kCrowd;
  const size_t in_flight = crowded ? world_.lanes.under_way() * count : 0;
  world_.lanes.aside([&] { world_.model.train(in_flight); });
  if (!crowded) proposer_->rethink();
  const std::vector<Schedule> schedules =
      proposer_->propose(winner_ ? winner_->schedule : task_.default_schedule, costs_, count,
                         fruitless_ >= kBatchesToEvolve, crowded);
  exhausted_ = exhausted_ || schedules.size() < count;
  ++unjudged_batches_;
  std::vector<Entrant> entrants = build(schedules, true);
  ++fruitless_;
  if (!entrants.empty()) {
    if (incumbent_) entrants.insert(entrants.begin(), *incumbent_);
    if (!measure(entrants, Effort::quick)) return;
    const bool has_rivals = entrants.size() > 1;
    if (!challenge(std::move(entrants))) return;
    has_rival_ = has_rival_ || has_rivals;
  }
  --unjudged_batches_;
  // A default schedule is logged as the winner once it has beaten its first rivals.
  if (!was_searched && is_searched() && winner_ && !has_draft_winner())
    world_.history.record_winner(task_, *winner_);
  if (has_draft_winner() && world_.options.clock() >= confirm_at_) confirm_winner();
}

bool TaskSearch::challenge(std::vector<Entrant> entrants) {
  std::ranges::move(entrants, std::back_inserter(challengers_));
  if (std::exchange(is_challenged_, true)) return true;
  bool is_measured = true;
  while (is_measured && !challengers_.empty()) is_measured = time_challengers();
  challengers_.clear();
  is_challenged_ = false;
  return is_measured;
}

bool TaskSearch::time_challengers() {
  std::vector<Entrant> entrants = std::exchange(challengers_, {});
  const std::optional<Entrant> holder = incumbent_;
  const double before = holder ? holder->verdict.cost : kOut;
  std::erase_if(entrants, [&](const Entrant& entrant) {
    return entrant.verdict.cost > kPromising * before || (holder && entrant.schedule == holder->schedule);
  });
  if (entrants.empty()) return true;
  std::ranges::sort(entrants, {}, [](const Entrant& entrant) { return entrant.verdict.cost; });
  entrants.resize(std::min(entrants.size(), kChallengers));
  if (holder) entrants.insert(entrants.begin(), *holder);
  if (!measure(entrants, Effort::run_off)) return false;
  if (incumbent_ && (!holder || incumbent_->schedule != holder->schedule)) {
    std::ranges::move(entrants, std::back_inserter(challengers_));
    return true;
  }
  crown(entrants);
  if (incumbent_ && incumbent_->verdict.cost < kProgress * before) fruitless_ = 0;
  return true;
}

std::vector<Schedule> TaskSearch::finalists() const {
  if (!incumbent_ || progress_.trials == 0 || !progress_.refusal.empty()) return {};
  std::vector<std::pair<double, Schedule>> close;
  for (const auto& [schedule, cost] : costs_) {
    if (schedule != incumbent_->schedule && cost < kClose * incumbent_->verdict.cost)
      close.emplace_back(cost, schedule);
  }
  std::ranges::sort(close);
  std::vector<Schedule> schedules{incumbent_->schedule};
  for (size_t i = 0; i < close.size() && schedules.size() < kFinalists; ++i)
    schedules.push_back(close[i].second);
  return schedules;
}

void TaskSearch::run_off() {
  std::vector<Entrant> entrants = build(finalists(), true);
  measure(entrants, Effort::run_off);
  crown(entrants);
}

double TaskSearch::headroom() const {
  // The device's peak is the median of at least three readings, since a single one may be an outlier.
  if (peaks_.size() < 3 || !incumbent_) return 1;
  return 1 - static_cast<double>(task_.least_flop) / median_of(peaks_) / incumbent_->verdict.cost;
}

std::optional<double> TaskSearch::cost_in_flop() const {
  if (peaks_.empty() || !incumbent_) return {};
  return incumbent_->verdict.cost * median_of(peaks_);
}

bool TaskSearch::has_converged() const {
  return fruitless_ >= kBatchesToConverge && proposer_ && winner_ &&
         proposer_->is_local_minimum(winner_->schedule, costs_);
}

}  // namespace hone::tuner
