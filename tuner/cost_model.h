// Gradient-boosted trees that guess a schedule's cost from the newest trials.
//
// Jobs for one kind of device may share a model, from any number of threads.
#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>

#include "compiler/schedules/space/features.h"
#include "tuner/tuner.h"

namespace hone::tuner {

class CostModel {
 public:
  // Only the first call does anything.
  void catch_up(History& history);
  void learn(const Example& example);

  // Trains again, if it has learnt enough since the last time and no other thread is at it. A caller whose
  // devices could stand idle meanwhile gives its trials in flight, and then trains less often.
  void train(size_t trials_in_flight);

  // Whether it was trained on enough of such tasks to rank their schedules.
  bool knows(const std::string& kind) const;

  // Lower is faster.
  std::vector<float> predict(const TaskSummary& task, std::span<const Schedule> schedules) const;

 private:
  // Sparse rows, as XGBoost takes them.
  struct Rows {
    std::vector<size_t> starts{0};
    std::vector<unsigned> columns;
    std::vector<float> values;
  };

  struct Vocabulary {
    std::unordered_map<std::string, unsigned> columns;
    std::map<std::string, int64_t> counts;  // By kind.
  };

  struct Trees {
    Vocabulary vocabulary;
    std::shared_ptr<void> booster;
  };

  void forget_oldest();
  std::shared_ptr<const Trees> trees() const;

  std::once_flag caught_up_;
  std::mutex training_;
  mutable std::mutex mutex_;
  Vocabulary vocabulary_;
  Rows rows_;
  std::vector<float> labels_;
  size_t untrained_rows_ = 0;
  double rested_at_ = 0;
  std::shared_ptr<const Trees> trees_ = std::make_shared<Trees>();
};

}  // namespace hone::tuner
