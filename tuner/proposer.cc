// Most of a batch goes to coordinate descent, nearest values first. The rest goes to what won elsewhere, and
// then to children of the best schedules, which cross the ridges that one knob at a time cannot.
#include "tuner/proposer.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace hone::tuner {
namespace {

constexpr size_t kParents = 6;
constexpr int kBreedingTries = 200;

int64_t place_of(const Knob& knob, const KnobValue& value) {
  return std::ranges::find(knob.values, value) - knob.values.begin();
}

std::vector<Schedule> best_of(const Costs& known, const Schedule& best) {
  std::vector<std::pair<double, Schedule>> ranked;
  for (const auto& [schedule, cost] : known) {
    if (std::isfinite(cost) && schedule != best) ranked.emplace_back(cost, schedule);
  }
  std::ranges::sort(ranked);
  std::vector<Schedule> parents{best};
  for (size_t i = 0; i < ranked.size() && parents.size() < kParents; ++i) parents.push_back(ranked[i].second);
  return parents;
}

}  // namespace

Proposer::Proposer(Space space, std::vector<Schedule> hints, uint64_t seed)
    : space_(std::move(space)), hints_(std::move(hints)), random_(seed) {
  for (const Knob& knob : space_) size_ *= knob.values.size();
  std::ranges::reverse(hints_);
}

std::vector<Schedule> Proposer::neighbours(const Schedule& centre) const {
  std::vector<std::tuple<int64_t, size_t, int64_t>> moves;
  for (size_t k = 0; k < space_.size(); ++k) {
    const int64_t from = place_of(space_[k], centre.at(space_[k].name));
    for (int64_t to = 0; to < std::ssize(space_[k].values); ++to) {
      if (to != from) moves.emplace_back(std::abs(to - from), k, to);
    }
  }
  std::ranges::sort(moves);
  std::vector<Schedule> schedules(moves.size(), centre);
  for (size_t i = 0; i < moves.size(); ++i) {
    const auto [distance, k, to] = moves[i];
    schedules[i][space_[k].name] = space_[k].values[to];
  }
  return schedules;
}

Schedule Proposer::adapt(const Schedule& hint, Schedule base) const {
  for (const Knob& knob : space_) {
    if (hint.contains(knob.name) && place_of(knob, hint.at(knob.name)) < std::ssize(knob.values))
      base[knob.name] = hint.at(knob.name);
  }
  return base;
}

Schedule Proposer::breed(const std::vector<Schedule>& parents) {
  Schedule child = parents[pick(parents.size())];
  const Schedule& other = parents[pick(parents.size())];
  for (const Knob& knob : space_) {
    if (pick(2) == 0) child[knob.name] = other.at(knob.name);
    if (pick(space_.size()) == 0) child[knob.name] = knob.values[pick(knob.values.size())];
  }
  return child;
}

Schedule Proposer::numbered(uint64_t number) const {
  Schedule schedule;
  for (const Knob& knob : space_) {
    schedule[knob.name] = knob.values[number % knob.values.size()];
    number /= knob.values.size();
  }
  return schedule;
}

std::vector<Schedule> Proposer::propose(const Schedule& best, const Costs& known, size_t count) {
  std::vector<Schedule> chosen;
  const auto offer = [&](const Schedule& schedule, size_t limit) {
    if (chosen.size() < limit && !known.contains(schedule) && std::ranges::count(chosen, schedule) == 0)
      chosen.push_back(schedule);
  };
  for (; !hints_.empty() && chosen.size() < count / 4; hints_.pop_back())
    offer(adapt(hints_.back(), best), count);
  for (const Schedule& neighbour : neighbours(best)) offer(neighbour, count - count / 4);
  const std::vector<Schedule> parents = best_of(known, best);
  for (int i = 0; i < kBreedingTries && chosen.size() < count; ++i) offer(breed(parents), count);
  for (; swept_ < size_ && chosen.size() < count; ++swept_) offer(numbered(swept_), count);
  return chosen;
}

bool Proposer::is_local_minimum(const Schedule& best, const Costs& known) const {
  return std::ranges::all_of(neighbours(best),
                             [&](const Schedule& neighbour) { return known.contains(neighbour); });
}

}  // namespace hone::tuner
