#include "tuner/task_search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "support/hash.h"

namespace hone::tuner {
namespace {

// The cost of a schedule that is not worth another look: it failed, or it is another's code.
constexpr double kOut = std::numeric_limits<double>::infinity();

// As fractions of the incumbent's cost: what earns a second timing, what wins it, what counts as progress,
// and what earns a place in the last run-off.
constexpr double kPromising = 0.99;
constexpr double kWinning = 0.996;
constexpr double kProgress = 0.985;
constexpr double kClose = 1.02;

constexpr size_t kChallengers = 2;
constexpr size_t kFinalists = 4;
// Counted from the last progress.
constexpr int64_t kBatchesToEvolve = 2;
constexpr int64_t kBatchesToConverge = 4;

// Above this many batches in flight, reuse one ranking: re-ranking for each would leave devices idle.
constexpr int64_t kCrowd = 4;

double median_of(const std::multiset<double>& values) {
  return *std::next(values.begin(), std::ssize(values) / 2);
}

}  // namespace

TaskSearch::TaskSearch(const TaskSummary& task, const World& world, uint64_t seed)
    : task_(task), world_(world), seed_(seed), progress_{task.key, task.kind, task.shape, task.count} {
  const Recollection past = world_.history.recall(task_);
  if (past.winner && contains(task_.space, past.winner->schedule)) winner_ = past.winner;
  for (const Trial& trial : past.trials) {
    if (!contains(task_.space, trial.schedule)) continue;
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
  has_rival_ = winner_ || recalled_.size() > recalled_.count(task_.default_schedule);
  exhausted_ = std::ranges::all_of(task_.space, [](const Knob& knob) { return knob.values.size() == 1; });
}

std::vector<TaskSearch::Entrant> TaskSearch::build(const std::vector<Schedule>& schedules) {
  // From here on, no other batch proposes them.
  std::vector<bool> are_new;
  for (const Schedule& schedule : schedules) are_new.push_back(costs_.try_emplace(schedule, kOut).second);
  std::vector<Built> built;
  world_.lanes.aside([&] { built = world_.builder.build(task_, schedules); });
  std::vector<Entrant> entrants;
  for (size_t i = 0; i < schedules.size(); ++i) {
    Entrant entrant{.schedule = schedules[i], .object = std::move(built[i].object), .is_new = are_new[i]};
    if (!built[i].error.empty()) {
      entrant.verdict = {TrialStatus::build_failed, built[i].error};
      record(entrant, {});
      continue;
    }
    if (entrant.object.empty()) continue;  // It is over the device's limits.
    entrant.code_hash = sha256(entrant.object);
    if (known_code_.insert(entrant.code_hash).second || !entrant.is_new || !started_)
      entrants.push_back(std::move(entrant));
  }
  return entrants;
}

void TaskSearch::record(const Entrant& entrant, std::optional<double> baseline_cost,
                        std::optional<double> relative_cost) {
  world_.history.record_trial(task_, {entrant.schedule, entrant.code_hash, entrant.verdict, baseline_cost,
                                      relative_cost, entrant.agent});
  if (relative_cost) world_.model.learn({task_.kind, task_.traits, entrant.schedule, *relative_cost});
  if (entrant.is_new) ++progress_.trials;
  if (entrant.schedule == task_.default_schedule) progress_.default_fault = entrant.verdict.detail;
  if (entrant.verdict.status == TrialStatus::ok) return;
  ++failures_;
  failed_.insert(entrant.schedule);
  costs_[entrant.schedule] = kOut;
  if (winner_ && winner_->schedule == entrant.schedule) {
    winner_.reset();
    incumbent_.reset();
  }
}

void TaskSearch::measure(std::vector<Entrant>& entrants, Effort effort) {
  if (entrants.empty()) return;
  std::vector<std::string> objects(entrants.size());
  std::ranges::transform(entrants, objects.begin(), &Entrant::object);
  const std::optional<double> anchor = incumbent_ ? std::optional(incumbent_->verdict.cost) : std::nullopt;
  Measured measured;
  world_.lanes.aside([&] { measured = world_.measurer.measure(task_, objects, effort); });
  if (!measured.refusal.empty() || measured.verdicts.empty()) {
    if (progress_.refusal.empty()) progress_.refusal = measured.refusal;
    return entrants.clear();
  }

  const Verdict& first = measured.verdicts[0];
  const std::optional<double> baseline =
      first.status == TrialStatus::ok ? std::optional(first.cost) : std::nullopt;
  const double scale = baseline && anchor ? *anchor / *baseline : 1;
  if (baseline) paces_.insert(1 / scale);
  if (baseline && first.peak > 0) peaks_.insert(first.peak / scale);
  if (!started_ && entrants.back().schedule == task_.default_schedule &&
      measured.verdicts.back().status == TrialStatus::ok)
    default_cost_ = measured.verdicts.back().cost;
  for (size_t i = 0; i < entrants.size(); ++i) {
    Entrant& entrant = entrants[i];
    entrant.verdict = measured.verdicts[i];
    entrant.agent = measured.agent;
    if (failed_.contains(entrant.schedule)) continue;
    const bool ok = entrant.verdict.status == TrialStatus::ok;
    const bool comparable = ok && default_cost_ && (baseline || !started_);
    if (!ok || entrant.is_new)
      record(entrant, baseline,
             comparable ? std::optional(entrant.verdict.cost * scale / default_cost_.value_or(1))
                        : std::nullopt);
    if (ok) costs_[entrant.schedule] = entrant.verdict.cost *= scale;
    has_rival_ = has_rival_ || (ok && entrant.schedule != task_.default_schedule);
    entrant.is_new = false;
  }
  std::erase_if(entrants, [&](const Entrant& entrant) { return failed_.contains(entrant.schedule); });
}

void TaskSearch::crown(const std::vector<Entrant>& entrants) {
  if (entrants.empty()) return;
  const Entrant& best =
      *std::ranges::min_element(entrants, {}, [](const Entrant& entrant) { return entrant.verdict.cost; });
  incumbent_ = best.verdict.cost < kWinning * entrants[0].verdict.cost ? best : entrants[0];
  // Neighbours only ever slow a device down, so its quickest pace is the one that all tasks share.
  const double pace = paces_.empty() ? 1 : *paces_.begin();
  winner_ = {incumbent_->schedule, incumbent_->verdict.cost * pace};
  if (default_cost_) progress_.default_cost = *default_cost_ * pace;
  progress_.best_cost = winner_->cost;
  if (!peaks_.empty() && task_.least_flop > 0)
    progress_.least_cost = static_cast<double>(task_.least_flop) / median_of(peaks_) * pace;
  progress_.gflops = static_cast<double>(task_.flop) / winner_->cost;
  if (is_searched()) world_.history.record_winner(task_, *winner_);
}

int64_t TaskSearch::trials_to_start() const {
  const bool new_default = !costs_.contains(task_.default_schedule) || !progress_.default_fault.empty();
  const bool new_winner =
      winner_ && winner_->schedule != task_.default_schedule && !costs_.contains(winner_->schedule);
  return (new_default ? 1 : 0) + (new_winner ? 1 : 0);
}

void TaskSearch::start() {
  std::vector<Schedule> schedules;
  if (winner_ && winner_->schedule != task_.default_schedule) schedules.push_back(winner_->schedule);
  // A default that failed gets another chance in each job, because everything else falls back on it.
  if (!progress_.default_fault.empty()) costs_.erase(task_.default_schedule);
  schedules.push_back(task_.default_schedule);
  std::vector<Entrant> entrants = build(schedules);
  measure(entrants, schedules.size() > 1 ? Effort::run_off : Effort::quick);
  crown(entrants);
  // None of the earlier trials beat the winner side by side, whatever its own timing said.
  for (const auto& [schedule, relative_cost] : std::exchange(recalled_, {})) {
    const bool timed_now = std::ranges::count(schedules, schedule) > 0;
    if (!timed_now && default_cost_ && incumbent_)
      costs_[schedule] = std::max(relative_cost * *default_cost_, incumbent_->verdict.cost);
  }
  started_ = true;
}

void TaskSearch::search(size_t count) {
  // By now other tasks may have winners to learn from.
  if (!proposer_) proposer_.emplace(task_, world_.model, world_.history.hints(task_), seed_);
  const bool was_searched = is_searched();
  const bool crowded = world_.lanes.under_way() > kCrowd;
  world_.lanes.aside([&] { world_.model.train(crowded); });
  if (!crowded) proposer_->rethink();
  const std::vector<Schedule> schedules = proposer_->propose(
      winner_ ? winner_->schedule : task_.default_schedule, costs_, count, fruitless_ >= kBatchesToEvolve);
  exhausted_ = exhausted_ || schedules.size() < count;
  std::vector<Entrant> entrants = build(schedules);
  ++fruitless_;
  if (!entrants.empty()) {
    if (incumbent_) entrants.insert(entrants.begin(), *incumbent_);
    measure(entrants, Effort::quick);
    challenge(std::move(entrants));
  }
  // A default becomes a winner by beating its first rivals.
  if (!was_searched && is_searched() && winner_) world_.history.record_winner(task_, *winner_);
}

void TaskSearch::challenge(std::vector<Entrant> entrants) {
  while (true) {
    const std::optional<Entrant> holder = incumbent_;
    const double before = holder ? holder->verdict.cost : kOut;
    std::erase_if(entrants,
                  [&](const Entrant& entrant) { return entrant.verdict.cost > kPromising * before; });
    if (entrants.empty()) return;
    std::ranges::sort(entrants, {}, [](const Entrant& entrant) { return entrant.verdict.cost; });
    entrants.resize(std::min(entrants.size(), kChallengers));
    if (holder) entrants.insert(entrants.begin(), *holder);
    measure(entrants, Effort::run_off);
    if (incumbent_ && (!holder || incumbent_->schedule != holder->schedule)) continue;
    crown(entrants);
    if (incumbent_ && incumbent_->verdict.cost < kProgress * before) fruitless_ = 0;
    return;
  }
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
  std::vector<Entrant> entrants = build(finalists());
  measure(entrants, Effort::run_off);
  crown(entrants);
}

double TaskSearch::headroom() const {
  // One timing alone may have caught the device at an odd moment.
  if (peaks_.size() < 3 || !incumbent_) return 1;
  return 1 - static_cast<double>(task_.least_flop) / median_of(peaks_) / incumbent_->verdict.cost;
}

bool TaskSearch::has_converged() const {
  return fruitless_ >= kBatchesToConverge && proposer_ && winner_ &&
         proposer_->is_local_minimum(winner_->schedule, costs_);
}

}  // namespace hone::tuner
