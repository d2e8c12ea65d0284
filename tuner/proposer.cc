// An evolutionary search, guided by the cost model. A batch of 8 is filled in this order:
//
//   up to 4   hints: schedules that won for similar tasks or on other devices
//   up to 6   openings: each value of the first knob, with the other knobs at their defaults
//   up to 2   neighbours of the best schedule, which differ from it in one knob (6 with `descend`)
//   up to 6   the brood: children of the best schedules by crossover and mutation; then more neighbours
//   up to 8   children that the model has not ranked; then any untried schedule
//
// Each number is how full the batch may be after that line. The cost model ranks the neighbours and the
// brood.
#include "tuner/proposer.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace hone::tuner {
namespace {

constexpr size_t kParents = 6;
constexpr int kBreedingTries = 200;
constexpr int kGenerations = 3;
constexpr int kChildren = 96;
// How many of the children are kept. With many batches in flight, one brood has to supply more batches.
constexpr size_t kBrood = 24;
constexpr size_t kBroodInCrowd = 72;
// A first knob with more values than this is a size, which the model can rank, and not a choice of method.
constexpr size_t kMostOpenings = 8;

std::vector<Schedule> best_of(const Costs& known, const Schedule& best) {
  std::vector<const Costs::value_type*> ranked;
  for (const auto& entry : known) {
    if (std::isfinite(entry.second) && entry.first != best) ranked.push_back(&entry);
  }
  const auto kept = ranked.begin() + std::min<int64_t>(std::ssize(ranked), kParents);
  std::ranges::partial_sort(ranked, kept, {},
                            [](const auto* entry) { return std::tie(entry->second, entry->first); });
  std::vector<Schedule> parents{best};
  for (size_t i = 0; i < ranked.size() && parents.size() < kParents; ++i) parents.push_back(ranked[i]->first);
  return parents;
}

}  // namespace

Proposer::Proposer(const TaskSummary& task, const CostModel& model, std::vector<Schedule> hints,
                   uint64_t seed)
    : task_(task),
      space_(task.space),
      model_(model),
      hints_(std::move(hints)),
      random_(seed),
      unswept_(space_.first()) {
  std::ranges::reverse(hints_);
  if (std::vector<Schedule> all = space_.openings(); all.size() <= kMostOpenings) openings_ = std::move(all);
}

std::vector<Schedule> Proposer::ranked(std::vector<Schedule> schedules) const {
  if (!model_.knows(task_.kind)) return schedules;
  const std::vector<float> costs = model_.predict(task_, schedules);
  std::multimap<float, Schedule> by_cost;
  for (size_t i = 0; i < costs.size(); ++i) by_cost.emplace(costs[i], std::move(schedules[i]));
  std::ranges::transform(by_cost, schedules.begin(), [](auto& entry) { return std::move(entry.second); });
  return schedules;
}

// Breeds a few generations, and returns up to `most` untried schedules, the lowest predicted cost first.
std::vector<Schedule> Proposer::evolve(std::vector<Schedule> parents, const Costs& known, size_t most) {
  std::vector<Schedule> brood;
  for (int generation = 0; generation < kGenerations && model_.knows(task_.kind); ++generation) {
    for (int i = 0; i < kChildren; ++i) {
      Schedule child = breed(parents);
      if (!known.contains(child) && std::ranges::count(brood, child) == 0) brood.push_back(std::move(child));
    }
    brood = ranked(std::move(brood));
    brood.resize(std::min(brood.size(), generation + 1 < kGenerations ? kBrood : most));
    parents.insert(parents.end(), brood.begin(),
                   brood.begin() + std::min<int64_t>(std::ssize(brood) / 4, kParents));
  }
  return brood;
}

Schedule Proposer::breed(const std::vector<Schedule>& parents) {
  const std::array couple{&parents[pick(parents.size())], &parents[pick(parents.size())]};
  Schedule child = *couple[0];
  for (const auto& [knob, value] : couple[1]->values) {
    if (pick(2) == 0) child.values[knob] = value;
  }
  return space_.adapt(child, [&](const KnobChoices& choices) {
    const bool mutates = pick(std::max<size_t>(child.values.size(), 1)) == 0;
    return mutates ? std::optional(choices.values[pick(choices.values.size())]) : std::nullopt;
  });
}

std::vector<Schedule> Proposer::propose(const Schedule& best, const Costs& known, size_t count, bool descend,
                                        bool in_crowd) {
  std::vector<Schedule> chosen;
  const auto offer = [&](const Schedule& schedule, size_t limit) {
    if (chosen.size() < limit && !known.contains(schedule) && std::ranges::count(chosen, schedule) == 0)
      chosen.push_back(schedule);
  };
  for (; !hints_.empty() && chosen.size() < (count + 1) / 2; hints_.pop_back()) offer(hints_.back(), count);
  const std::vector<Schedule> parents = best_of(known, best);
  // The last quarter of a batch is not ranked by the cost model, so that the model also gets examples that it
  // would not have picked.
  const size_t guided = count - count / 4;
  const auto offer_from = [&](std::vector<Schedule>& ranking, size_t limit) {
    auto next = ranking.begin();
    while (next != ranking.end() && chosen.size() < limit) offer(*next++, limit);
    ranking.erase(ranking.begin(), next);
  };
  if (centre_ != best) {
    centre_ = best;
    neighbours_ = ranked(space_.neighbours(best));
    brood_.clear();
  }
  offer_from(openings_, guided);
  offer_from(neighbours_, descend ? guided : count / 4);
  offer_from(brood_, guided);
  if (chosen.size() < guided) brood_ = evolve(parents, known, in_crowd ? kBroodInCrowd : kBrood);
  offer_from(brood_, guided);
  offer_from(neighbours_, guided);
  for (int i = 0; i < kBreedingTries && chosen.size() < count; ++i) offer(breed(parents), count);
  for (; unswept_ && chosen.size() < count; unswept_ = space_.next(*unswept_)) offer(*unswept_, count);
  return chosen;
}

bool Proposer::is_local_minimum(const Schedule& best, const Costs& known) const {
  return std::ranges::all_of(space_.neighbours(best),
                             [&](const Schedule& neighbour) { return known.contains(neighbour); });
}

}  // namespace hone::tuner
