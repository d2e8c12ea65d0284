// Chooses the cheapest precisions for a model's layers whose combined error stays within a budget.
//
// A layer's damage is the square of the model's error when only that layer is rounded. Different layers'
// rounding errors are nearly independent, so damages add up, and the choice is a knapsack problem. It is
// solved greedily: a move switches one layer to a cheaper option, and moves are sorted by damage added per
// unit of cost saved. Applying the first n moves gives rung n of a ladder:
//
//   rung   layer a   layer b   cost   damage
//   0      fp32      fp32      100    0
//   1      bf16      fp32      75     1
//   2      bf16      int8      45     9
//   3      int8      int8      35     40
//
// The sum of damages only guides the search. A rung is accepted only after the whole model has been measured
// with its precisions.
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
  // Each layer's first option is its precision in the model file, and `cost` is the whole model's cost with
  // those. The ladder ends where the remaining moves would save almost nothing.
  Ladder(const std::vector<std::vector<Option>>& layers, double cost);

  size_t size() const { return rungs_.size(); }
  double cost(size_t rung) const { return rungs_[rung].cost; }
  double damage(size_t rung) const { return rungs_[rung].damage; }
  // For each layer, the index of its option.
  std::vector<size_t> options_at(size_t rung) const;

 private:
  struct Rung {
    size_t layer = 0;  // With `option`, the move that leads to this rung.
    size_t option = 0;
    double cost = 0;
    double damage = 0;
  };

  size_t layers_;
  std::vector<Rung> rungs_;
};

struct Judgement {
  double error = 0;
  double bound = 0;  // The error plus a margin for sampling variance.
};

struct Judges {
  std::function<Judgement(size_t rung)> on_choosing_samples;
  std::function<Judgement(size_t rung)> on_held_out_samples;
  // Whether there is time for a trial that could only find a slightly cheaper rung.
  std::function<bool()> has_time;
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

// Searches for the highest rung whose error bound is within the budget on both sets of samples. Rung 0, the
// unchanged model, always passes.
Climb climb(const Ladder& ladder, double budget, const Judges& judges);

}  // namespace hone
