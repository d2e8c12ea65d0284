// The search's cost model: gradient-boosted trees that predict a schedule's cost, trained on recent trials.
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
  // Learns the examples in the history. Only the first call does anything.
  void catch_up(History& history);
  void learn(const Example& example);

  // Retrains, if enough examples were added since the last training and no other thread is training. A caller
  // whose devices could go idle meanwhile passes its number of trials in flight, which makes training less
  // frequent. Others pass 0.
  void train(size_t trials_in_flight);

  // Whether the model was trained on enough examples of this kind of task to rank its schedules.
  bool knows(const std::string& kind) const;

  // A score for each schedule. Lower is faster.
  std::vector<float> predict(const TaskSummary& task, std::span<const Schedule> schedules) const;

 private:
  // A sparse matrix in CSR format, as XGBoost takes it.
  struct Rows {
    std::vector<size_t> starts{0};
    std::vector<unsigned> columns;
    std::vector<float> values;
  };

  struct Vocabulary {
    std::unordered_map<std::string, unsigned> columns;
    std::map<std::string, int64_t> counts;  // The number of examples, by kind of task.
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
