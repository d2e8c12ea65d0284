// The cheapest precisions whose error stays within a budget.
//
// Rounding errors of different layers are nearly independent, so their squares, the damages, add up. That
// makes the choice a knapsack. Its moves, each of one layer to a cheaper option, are sorted by damage for
// each unit of cost saved. The first n moves are rung n of a ladder:
//
//   rung   layer a   layer b   cost   damage
//   0      fp32      fp32      100    0
//   1      bf16      fp32      75     1
//   2      bf16      int8      45     9
//   3      int8      int8      35     40
//
// The sum of damages only guides the search. A rung counts once the whole model has been measured on it.
#pragma once

#include <functional>
#include <vector>

namespace hone {

struct Option {
  double cost = 0;
  double damage = 0;  // The square of the model's error, with only this layer changed.
};

class Ladder {
 public:
  // Each layer's first option is the one that it is stored in. `cost` is the whole model's with those. The
  // ladder ends where the moves that are left would save next to nothing.
  Ladder(const std::vector<std::vector<Option>>& layers, double cost);

  size_t size() const { return rungs_.size(); }
  double cost(size_t rung) const { return rungs_[rung].cost; }
  double damage(size_t rung) const { return rungs_[rung].damage; }
  // For each layer, the index of its option.
  std::vector<size_t> options_at(size_t rung) const;

 private:
  struct Rung {
    size_t layer = 0;  // The move that leads to it.
    size_t option = 0;
    double cost = 0;
    double damage = 0;
  };

  size_t layers_;
  std::vector<Rung> rungs_;
};

struct Judgement {
  double error = 0;
  double bound = 0;  // With room for the scatter between samples.
};

struct Judges {
  std::function<Judgement(size_t rung)> on_choosing_samples;
  std::function<Judgement(size_t rung)> on_held_out_samples;
  std::function<bool()> has_time;  // For a trial that could only find a slightly cheaper rung.
};

struct TradeOff {
  double cost = 0;
  double error = 0;
  bool is_measured = false;  // Otherwise the error is estimated from the layers' damages.
};

struct Climb {
  size_t rung = 0;
  double error = 0;                  // On the held-out samples.
  std::vector<TradeOff> trade_offs;  // Some of the rungs, by falling cost.
};

// Searches for the highest rung whose error bound is within the budget on both sets of samples. Rung 0 always
// is.
Climb climb(const Ladder& ladder, double budget, const Judges& judges);

}  // namespace hone
