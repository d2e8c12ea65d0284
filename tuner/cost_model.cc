#include "tuner/cost_model.h"

#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>

#include "support/error.h"

extern "C" void omp_set_num_threads(int count);  // Of the OpenMP library that XGBoost brings.

namespace hone::tuner {
namespace {

constexpr int64_t kLeastExamples = 8;
constexpr int kTrees = 48;

// How much slower a slow schedule is does not matter, and would take the trees from the fast ones.
constexpr double kSlowest = 1.6;

void check(int status) {
  if (status != 0) throw failure(std::string("the cost model failed: ") + XGBGetLastError());
}

std::shared_ptr<void> matrix_of(const auto& rows, size_t columns) {
  omp_set_num_threads(1);  // Others would spin beside whatever is timed next.
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromCSREx(rows.starts.data(), rows.columns.data(), rows.values.data(),
                                 rows.starts.size(), rows.values.size(), columns, &matrix));
  return {matrix, XGDMatrixFree};
}

}  // namespace

void CostModel::learn(const Example& example) {
  for (const auto& [name, value] : features_of(example.kind, example.traits, example.schedule)) {
    rows_.columns.push_back(columns_.try_emplace(name, columns_.size()).first->second);
    rows_.values.push_back(static_cast<float>(value));
  }
  rows_.starts.push_back(rows_.values.size());
  const double cost = example.relative_cost;
  labels_.push_back(
      static_cast<float>(std::log(cost < kSlowest ? cost : kSlowest + std::log(cost / kSlowest) / 4)));
  ++counts_[example.kind];
}

bool CostModel::knows(const std::string& kind) const {
  return counts_.contains(kind) && counts_.at(kind) >= kLeastExamples;
}

void CostModel::train() {
  const std::shared_ptr<void> matrix = matrix_of(rows_, columns_.size());
  check(XGDMatrixSetFloatInfo(matrix.get(), "label", labels_.data(), labels_.size()));
  DMatrixHandle data = matrix.get();
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&data, 1, &booster));
  booster_ = {booster, XGBoosterFree};
  for (const auto& [name, value] : {std::pair("nthread", "1"),
                                    {"verbosity", "0"},
                                    {"tree_method", "hist"},
                                    {"max_bin", "64"},
                                    {"max_depth", "6"},
                                    {"eta", "0.2"},
                                    {"base_score", "0"}}) {
    check(XGBoosterSetParam(booster, name, value));
  }
  for (int tree = 0; tree < kTrees; ++tree) check(XGBoosterUpdateOneIter(booster, tree, data));
  trained_rows_ = labels_.size();
  trained_columns_ = columns_.size();
}

std::vector<float> CostModel::predict(const TaskSummary& task, std::span<const Schedule> schedules) {
  if (schedules.empty()) return {};
  // Training takes time in proportion to the rows, so this keeps it a fixed cost for each trial.
  if (labels_.size() > trained_rows_ + trained_rows_ / 64) train();
  Rows rows;
  for (const Schedule& schedule : schedules) {
    for (const auto& [name, value] : features_of(task.kind, task.traits, schedule)) {
      const auto column = columns_.find(name);
      if (column == columns_.end() || column->second >= trained_columns_) continue;
      rows.columns.push_back(column->second);
      rows.values.push_back(static_cast<float>(value));
    }
    rows.starts.push_back(rows.values.size());
  }
  const std::shared_ptr<void> matrix = matrix_of(rows, trained_columns_);
  bst_ulong count = 0;
  const float* costs = nullptr;
  check(XGBoosterPredict(booster_.get(), matrix.get(), 0, 0, 0, &count, &costs));
  return {costs, costs + count};
}

}  // namespace hone::tuner
