// Finding the highest rung within the error budget takes few measurements of the whole model:
//
//   start at the highest rung whose damage is just below budget^2
//   measure it on the choosing samples, and guess the next rung as if error^2 were proportional to damage
//   bisect if the guess is outside the rungs that are known to pass and to fail
//   check the best passing rung on the held-out samples, and step down until it passes there too
//
// With the ladder in budget.h and a budget of 3.5, the search starts at rung 2, whose damage is 9. If that
// measures 4, the damage that fits is about 9 * (3.5 / 4)^2 = 6.9, so rung 1 is next.
#include "compiler/plan/budget.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

namespace hone {
namespace {

// As a fraction of the model's cost, the least saving that is worth more error or another measurement.
constexpr double kLeastGain = 0.005;
constexpr int kMostTrials = 6;
constexpr int kShortSteps = 2;
// A guess aims this far below the damage that should just fit, so that it seldom fails narrowly.
constexpr double kCaution = 0.95;
constexpr size_t kMostEstimates = 30;

struct Move {
  double price = 0;  // Damage for each unit of cost saved.
  size_t layer = 0;
  size_t from = 0;
  size_t to = 0;
};

// Adds one layer's moves along the lower convex hull of its options' (cost, damage), so that each move adds
// at least as much damage per unit of cost saved as the one before.
void add_moves(const std::vector<Option>& options, size_t layer, std::vector<Move>& moves) {
  for (Move last{.layer = layer};;) {
    std::optional<Move> best;
    const Option& now = options[last.to];
    for (size_t index = 0; index < options.size(); ++index) {
      const Option& next = options[index];
      if (next.cost >= now.cost || !std::isfinite(next.damage)) continue;
      const double price = std::max((next.damage - now.damage) / (now.cost - next.cost), last.price);
      if (!best || std::pair(price, next.cost) < std::pair(best->price, options[best->to].cost))
        best = {price, layer, last.to, index};
    }
    if (!best) return;
    moves.push_back(last = *best);
  }
}

class Climber {
 public:
  Climber(const Ladder& ladder, double budget, const Judges& judges)
      : ladder_(ladder), budget_(budget), judges_(judges) {}

  Climb run() {
    size_t rung = choose();
    for (int failures = 0; rung > 0; ++failures) {
      const Judgement found = judge(judges_.on_held_out_samples, rung);
      if (found.bound <= budget_) return {rung, found.error, trade_offs()};
      // The search only steps down here, so that the held-out samples cannot select a lucky rung. After a few
      // failures the steps grow.
      rung = below(rung, found, std::ldexp(kCaution, -std::max(failures - kShortSteps, 0)));
    }
    return {0, 0, trade_offs()};
  }

 private:
  Judgement judge(const std::function<Judgement(size_t)>& on_samples, size_t rung) {
    const Judgement found = on_samples(rung);
    errors_[rung] = found.error;
    return found;
  }

  size_t highest_with(double damage) const {
    size_t rung = 0;
    while (rung + 1 < ladder_.size() && ladder_.damage(rung + 1) <= damage) ++rung;
    return rung;
  }

  // The highest rung within the budget, if the squared error bound is proportional to the damage.
  size_t guess_from(size_t rung, const Judgement& found, double caution) const {
    if (found.bound == 0) return ladder_.size() - 1;
    return highest_with(caution * ladder_.damage(rung) * std::pow(budget_ / found.bound, 2));
  }

  // The rung to try after `rung` fails. A single move may be far worse than its estimate, which says nothing
  // of the rungs before it, so the result is at least half of `rung`.
  size_t below(size_t rung, const Judgement& found, double caution) const {
    return std::clamp(guess_from(rung, found, caution), rung / 2, rung - 1);
  }

  size_t choose() {
    size_t passed = 0;
    size_t failed = ladder_.size();
    size_t rung = std::max<size_t>(highest_with(kCaution * budget_ * budget_), 1);
    for (int trial = 1; rung > passed && rung < failed; ++trial) {
      const Judgement found = judge(judges_.on_choosing_samples, rung);
      (found.bound <= budget_ ? passed : failed) = rung;
      if (passed == 0) {
        rung = trial < kMostTrials ? below(rung, found, kCaution) : rung / 2;
        continue;
      }
      const size_t guess = guess_from(rung, found, kCaution);
      const bool is_between = guess < failed && (guess > passed || rung == passed);
      rung = is_between ? guess : (passed + failed) / 2;
      const bool gains = ladder_.cost(rung) < (1 - kLeastGain) * ladder_.cost(passed);
      if (!gains || trial >= kMostTrials || !judges_.has_time()) break;
    }
    return passed;
  }

  std::vector<TradeOff> trade_offs() const {
    std::vector<TradeOff> all;
    const size_t stride = ladder_.size() / kMostEstimates + 1;
    for (size_t rung = 0; rung < ladder_.size(); ++rung) {
      const auto measured = errors_.find(rung);
      if (measured != errors_.end() && std::isfinite(measured->second)) {
        all.push_back({ladder_.cost(rung), measured->second, true});
      } else if (rung % stride == 0 || rung + 1 == ladder_.size()) {
        all.push_back({ladder_.cost(rung), std::sqrt(ladder_.damage(rung))});
      }
    }
    return all;
  }

  const Ladder& ladder_;
  double budget_;
  const Judges& judges_;
  std::map<size_t, double> errors_;
};

}  // namespace

Ladder::Ladder(const std::vector<std::vector<Option>>& layers, double cost)
    : layers_(layers.size()), rungs_{{.cost = cost}} {
  std::vector<Move> moves;
  for (size_t layer = 0; layer < layers.size(); ++layer) add_moves(layers[layer], layer, moves);
  std::ranges::sort(moves, {}, [&](const Move& move) {
    return std::tuple(move.price, move.layer, -layers[move.layer][move.to].cost);
  });
  for (const Move& move : moves) {
    const Option& from = layers[move.layer][move.from];
    const Option& to = layers[move.layer][move.to];
    const Rung& last = rungs_.back();
    rungs_.push_back({move.layer, move.to, last.cost - from.cost + to.cost,
                      last.damage + std::max(to.damage - from.damage, 0.0)});
  }
  const double least = rungs_.back().cost;
  while (rungs_.size() > 1 && rungs_.end()[-2].cost < (1 + kLeastGain) * least) rungs_.pop_back();
}

std::vector<size_t> Ladder::options_at(size_t rung) const {
  std::vector<size_t> options(layers_);
  for (size_t step = 1; step <= rung; ++step) options[rungs_[step].layer] = rungs_[step].option;
  return options;
}

Climb climb(const Ladder& ladder, double budget, const Judges& judges) {
  return Climber(ladder, budget, judges).run();
}

}  // namespace hone
