// Inside this folder: gradient-boosted trees that guess a schedule's cost from every trial so far.
#pragma once

#include <memory>

#include "tuner/features.h"
#include "tuner/tuner.h"

namespace hone::tuner {

class CostModel {
 public:
  void learn(const Example& example);

  // Whether it has seen enough of such tasks to rank their schedules.
  bool knows(const std::string& kind) const;

  // Lower is faster. It first trains again, if it has learnt enough since the last time.
  std::vector<float> predict(const TaskSummary& task, std::span<const Schedule> schedules);

 private:
  // Sparse rows, as XGBoost takes them.
  struct Rows {
    std::vector<size_t> starts{0};
    std::vector<unsigned> columns;
    std::vector<float> values;
  };

  void train();

  std::map<std::string, unsigned> columns_;
  std::map<std::string, int64_t> counts_;  // By kind.
  Rows rows_;
  std::vector<float> labels_;
  size_t trained_rows_ = 0;
  size_t trained_columns_ = 0;
  std::shared_ptr<void> booster_;
};

}  // namespace hone::tuner
