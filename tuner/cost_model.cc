#include "tuner/cost_model.h"

#include <fmt/format.h>
#include <xgboost/c_api.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <type_traits>

#include "support/error.h"

extern "C" void omp_set_num_threads(int count);  // From the OpenMP library that XGBoost links.

namespace hone::tuner {
namespace {

constexpr int64_t kLeastExamples = 8;
constexpr int kTrees = 48;
// While devices could be waiting for the model, training takes at most this fraction of the elapsed time.
constexpr double kHurriedShare = 0.1;

// The label is the log of a schedule's cost over the default's. Ratios above this are compressed, so that the
// trees are spent on telling the fast schedules apart.
constexpr double kSlowest = 1.6;

void check(int status) {
  if (status != 0) throw failure(std::string("the cost model failed: ") + XGBGetLastError());
}

// XGBoost takes arrays in NumPy's array interface format.
template <typename Number>
std::string array_interface(const std::vector<Number>& numbers) {
  return fmt::format(R"({{"data": [{}, true], "shape": [{}], "typestr": "<{}{}", "version": 3}})",
                     reinterpret_cast<uintptr_t>(numbers.data()), numbers.size(),
                     std::is_floating_point_v<Number> ? 'f' : 'u', sizeof(Number));
}

std::shared_ptr<void> matrix_of(const auto& rows, size_t columns) {
  omp_set_num_threads(1);  // More OpenMP threads would spin, and disturb the next timing.
  DMatrixHandle matrix = nullptr;
  check(XGDMatrixCreateFromCSR(array_interface(rows.starts).c_str(), array_interface(rows.columns).c_str(),
                               array_interface(rows.values).c_str(), columns,
                               R"({"missing": NaN, "nthread": 1})", &matrix));
  return {matrix, XGDMatrixFree};
}

std::shared_ptr<void> fit(DMatrixHandle data) {
  BoosterHandle booster = nullptr;
  check(XGBoosterCreate(&data, 1, &booster));
  std::shared_ptr<void> owner(booster, XGBoosterFree);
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
  return owner;
}

}  // namespace

void CostModel::catch_up(History& history) {
  std::call_once(caught_up_, [&] {
    for (const Example& example : history.examples()) learn(example);
  });
}

void CostModel::learn(const Example& example) {
  const Features features = features_of(example.kind, example.traits, example.schedule);
  // An imported record may hold any numbers.
  const auto is_sane = [](const auto& feature) { return std::isfinite(static_cast<float>(feature.second)); };
  if (!std::ranges::all_of(features, is_sane)) return;
  const std::scoped_lock lock(mutex_);
  for (const auto& [name, value] : features) {
    rows_.columns.push_back(vocabulary_.columns.try_emplace(name, vocabulary_.columns.size()).first->second);
    rows_.values.push_back(static_cast<float>(value));
  }
  rows_.starts.push_back(rows_.values.size());
  const double cost = example.relative_cost;
  labels_.push_back(
      static_cast<float>(std::log(cost < kSlowest ? cost : kSlowest + std::log(cost / kSlowest) / 4)));
  ++vocabulary_.counts[example.kind];
  ++untrained_rows_;
  if (std::ssize(labels_) > kMostExamples + kMostExamples / 16) forget_oldest();
}

void CostModel::forget_oldest() {
  const auto drop = [](auto& all, int64_t count) { all.erase(all.begin(), all.begin() + count); };
  const int64_t rows = std::ssize(labels_) - kMostExamples;
  const size_t entries = rows_.starts[rows];
  drop(labels_, rows);
  drop(rows_.starts, rows);
  drop(rows_.columns, static_cast<int64_t>(entries));
  drop(rows_.values, static_cast<int64_t>(entries));
  for (size_t& start : rows_.starts) start -= entries;
}

void CostModel::train(size_t trials_in_flight) {
  const std::unique_lock alone(training_, std::try_to_lock);
  const double start = steady_seconds();
  if (!alone || (trials_in_flight > 0 && start < rested_at_)) return;
  std::unique_lock lock(mutex_);
  // Training time grows with the rows. Waiting for 1/64 of them to be new keeps its cost per trial constant.
  if (untrained_rows_ <= labels_.size() / 64) return;
  // The model always lags by the trials in flight, so retraining for only a few more rows than that gains
  // little.
  if (untrained_rows_ <= std::min(2 * trials_in_flight, labels_.size() / 2)) return;
  untrained_rows_ = 0;
  Trees fresh{vocabulary_};
  const Rows rows = rows_;
  const std::vector<float> labels = labels_;
  lock.unlock();

  const std::shared_ptr<void> matrix = matrix_of(rows, fresh.vocabulary.columns.size());
  check(XGDMatrixSetFloatInfo(matrix.get(), "label", labels.data(), labels.size()));
  fresh.booster = fit(matrix.get());
  rested_at_ = start + (steady_seconds() - start) / kHurriedShare;
  lock.lock();
  trees_ = std::make_shared<Trees>(std::move(fresh));
}

std::shared_ptr<const CostModel::Trees> CostModel::trees() const {
  const std::scoped_lock lock(mutex_);
  return trees_;
}

bool CostModel::knows(const std::string& kind) const {
  const std::shared_ptr<const Trees> newest = trees();
  const std::map<std::string, int64_t>& counts = newest->vocabulary.counts;
  return counts.contains(kind) && counts.at(kind) >= kLeastExamples;
}

std::vector<float> CostModel::predict(const TaskSummary& task, std::span<const Schedule> schedules) const {
  if (schedules.empty()) return {};
  const std::shared_ptr<const Trees> newest = trees();
  const auto& columns = newest->vocabulary.columns;
  Rows rows;
  for (const Schedule& schedule : schedules) {
    for (const auto& [name, value] : features_of(task.kind, task.traits, schedule)) {
      const auto column = columns.find(name);
      if (column == columns.end()) continue;
      rows.columns.push_back(column->second);
      rows.values.push_back(static_cast<float>(value));
    }
    rows.starts.push_back(rows.values.size());
  }
  const std::shared_ptr<void> matrix = matrix_of(rows, columns.size());
  bst_ulong count = 0;
  const float* costs = nullptr;
  check(XGBoosterPredict(newest->booster.get(), matrix.get(), 0, 0, 0, &count, &costs));
  return {costs, costs + count};
}

}  // namespace hone::tuner
