// Chooses each layer's precision within an error budget. Errors are measured on this machine, on the user's
// samples. Times are measured on the device, by the caller:
//
// 1. `write_libraries` fits each layer's scales, and writes a library for each scheme.
// 2. The caller times their steps.
// 3. `choose` measures the damage of the schemes that were faster than float32, and searches the ladder of
//    compiler/plan/budget.h.
// 4. `error_of` measures the error of the tuned library.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>

#include "compiler/import/model_options.h"
#include "compiler/plan/budget.h"
#include "compiler/plan/recipe.h"
#include "support/target.h"

namespace hone::quantize {

struct LibraryToTime {
  std::filesystem::path file;
  std::string name;  // Its symbols start with this.
  size_t steps = 0;
};

struct ChosenLayer {
  std::string name;
  std::string shape;
  LayerPrecision precision;
  double error = 0;  // The model's error, with only this layer changed.
  double cost = 0;   // This and `float_cost` are untuned.
  double float_cost = 0;
};

struct Choice {
  std::vector<ChosenLayer> layers;
  std::vector<TradeOff> trade_offs;
  double error = 0;     // On the held-out samples.
  size_t held_out = 0;  // The number of those samples.
};

class Study {
 public:
  // Samples that do not suit the model are bad input. Error messages call their file `samples_name`.
  Study(const std::filesystem::path& model, const ModelOptions& options, const Machine& device,
        const std::filesystem::path& samples, const std::string& samples_name);
  Study(const Study&) = delete;
  Study& operator=(const Study&) = delete;
  ~Study();

  // `seconds` is the time for the whole study, or in `choose` what is left of it. With too little time the
  // study uses fewer samples, but it always verifies its choice. The first library is the model in its
  // original precision.
  std::vector<LibraryToTime> write_libraries(const std::filesystem::path& folder, double seconds);

  // For each library, the cost of each step. A library that could not be timed has none.
  Choice choose(const std::vector<std::vector<double>>& step_costs, double seconds);

  // The library's error on the held-out samples. Nothing if this machine cannot run the device's code.
  std::optional<double> error_of(const std::filesystem::path& library, const std::string& name) const;

 private:
  class Work;
  struct Verdict;

  std::unique_ptr<Work> work_;  // Until the choice is made.
  std::unique_ptr<Verdict> verdict_;
};

}  // namespace hone::quantize
