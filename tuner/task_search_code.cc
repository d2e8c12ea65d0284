// The part of TaskSearch that compiles candidates. A draft is object code from a compiler that is not
// trusted. It may be timed, but the trusted compiler builds its schedule again before the draft can:
//
//   fail                      if the trusted code differs, the batch is measured again
//   be skipped as a repeat    of another schedule's code
//   be logged as the winner   if the trusted code differs, the last trusted incumbent returns
#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"
#include "support/hash.h"
#include "tuner/task_search.h"

namespace hone::tuner {
namespace {

// Limits how often a draft incumbent is rebuilt with the trusted compiler. On a large farm, the incumbent
// changes faster than one machine could compile each.
constexpr double kSecondsBetweenConfirmations = 10;

}  // namespace

std::vector<TaskSearch::Entrant> TaskSearch::build(const std::vector<Schedule>& schedules,
                                                   bool takes_drafts) {
  // Entering the schedules in `costs_` now stops concurrent batches from proposing them too.
  std::vector<Entrant> wanted;
  wanted.reserve(schedules.size());
  for (const Schedule& schedule : schedules)
    wanted.push_back({.schedule = schedule, .is_new = costs_.try_emplace(schedule, kOut).second});
  const double before = world_.options.clock();
  std::vector<Entrant> entrants = compile(std::move(wanted), takes_drafts);
  price_.hear_build(world_.options.clock() - before, std::ssize(schedules));
  return entrants;
}

std::vector<TaskSearch::Entrant> TaskSearch::compile(std::vector<Entrant> wanted, bool takes_drafts) {
  std::vector<Schedule> schedules(wanted.size());
  std::ranges::transform(wanted, schedules.begin(), &Entrant::schedule);
  std::vector<Built> built;
  world_.lanes.aside([&] {
    built = takes_drafts ? world_.builder.draft(task_, schedules) : world_.builder.build(task_, schedules);
  });
  std::vector<Entrant> entrants;
  std::vector<Entrant> repeats;
  for (size_t i = 0; i < wanted.size(); ++i) {
    Entrant& entrant = wanted[i];
    entrant.object = std::move(built[i].object);
    entrant.is_draft = built[i].is_draft;
    const std::string draft_hash = std::exchange(entrant.code_hash, {});
    if (built[i].is_machines_fault) {
      // The search can do without any candidate but the default and its winner.
      if (!started_ || (trusted_ && trusted_->schedule == entrant.schedule))
        throw failure("cannot build " + task_.key + ": " + built[i].error);
      ++failures_;
      ++unjudged_batches_;
      continue;
    }
    if (!built[i].error.empty()) {
      entrant.verdict = {TrialStatus::build_failed, built[i].error};
      world_.history.record_trials(task_, std::array{count_trial(entrant, {})});
      continue;
    }
    if (entrant.object.empty()) continue;  // The kernel exceeds the device's limits.
    const std::string hash = sha256(entrant.object);
    if (known_code_.insert(hash).second || hash == draft_hash || !entrant.is_new || !started_) {
      entrant.code_hash = hash;
      entrants.push_back(std::move(entrant));
    } else if (entrant.is_draft) {
      repeats.push_back(std::move(entrant));
    }
  }
  if (!repeats.empty()) std::ranges::move(compile(std::move(repeats), false), std::back_inserter(entrants));
  return entrants;
}

bool TaskSearch::confirm(std::vector<Entrant>& entrants) {
  std::vector<Entrant> drafts;
  std::ranges::copy_if(entrants, std::back_inserter(drafts), &Entrant::is_draft);
  const std::vector<Entrant> own = compile(drafts, false);
  bool is_same = true;
  for (const Entrant& draft : drafts) {
    const auto place = std::ranges::find(entrants, draft.schedule, &Entrant::schedule);
    const auto found = std::ranges::find(own, draft.schedule, &Entrant::schedule);
    if (found == own.end() || found->object != draft.object) {
      is_same = false;
      known_code_.erase(draft.code_hash);
    }
    if (found == own.end()) {
      entrants.erase(place);
    } else {
      *place = *found;
    }
  }
  return is_same;
}

Measured TaskSearch::measure_truly(std::vector<Entrant>& entrants, Effort effort) {
  while (!entrants.empty()) {
    std::vector<std::string> objects(entrants.size());
    std::ranges::transform(entrants, objects.begin(), &Entrant::object);
    Measured measured;
    const bool has_drafts = std::ranges::any_of(entrants, &Entrant::is_draft);
    world_.lanes.aside([&] {
      measured = has_drafts ? world_.measurer.measure_drafts(task_, objects, effort)
                            : world_.measurer.measure(task_, objects, effort);
    });
    const bool is_refused = !measured.refusal.empty();
    const bool has_failure = std::ranges::any_of(
        measured.verdicts, [](const Verdict& verdict) { return verdict.status != TrialStatus::ok; });
    if (!has_drafts || !(is_refused || has_failure)) return measured;
    // A batch's candidates run in one process, so any draft may have caused any failure.
    if (confirm(entrants) && !is_refused) return measured;
  }
  return {};
}

void TaskSearch::confirm_winner() {
  confirm_at_ = world_.options.clock() + kSecondsBetweenConfirmations;
  if (!incumbent_ || !incumbent_->is_draft) return;
  const Schedule schedule = incumbent_->schedule;
  std::vector<Entrant> own{*incumbent_};
  const bool is_same = confirm(own);
  const bool still_holds = incumbent_ && incumbent_->schedule == schedule;
  if (is_same) {
    trusted_ = own[0];
    if (still_holds) return enthrone(Entrant(*incumbent_));
    // A newer draft has overtaken the confirmed schedule. Log the confirmed one, in case the job is killed.
    if (has_draft_winner()) world_.history.record_winner(task_, {schedule, own[0].verdict.cost * pace()});
    return;
  }
  costs_[schedule] = kOut;
  if (!still_holds) return;
  if (trusted_) {
    enthrone(Entrant(*trusted_));
  } else {
    dethrone();
  }
  // The schedule's recorded cost was the draft's, so its trusted code is timed whatever that cost was.
  if (incumbent_) own.insert(own.begin(), *incumbent_);
  if (measure(own, Effort::run_off)) challenge(std::move(own));
}

}  // namespace hone::tuner
