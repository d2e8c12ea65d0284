#include "rpc_server/jobs/error_budget.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/error.h"

namespace hone {
namespace {

// The share of the job's time that goes to choosing precisions, which gains more than the schedule search
// does.
constexpr double kShareOfTime = 0.65;
constexpr double kMostSeconds = 15 * 60;  // Well inside a worker's limit for one call.
// The time to build and time the final library, as a multiple of the time for all the schemes' libraries.
constexpr double kShippingInSchemes = 1.2;

bool is_timed(const tuner::Measured& measured, size_t library) {
  return measured.refusal.empty() && measured.verdicts[library].status == TrialStatus::ok;
}

}  // namespace

ErrorBudget::ErrorBudget(Workers& workers, const db::Job& record, const StagedModel& samples, JobControls job)
    : workers_(workers),
      record_(record),
      samples_(samples),
      job_(std::move(job)),
      limit_(parse_error_budget(parse_model_options(record.options).max_error)),
      scratch_(workers.scratch()) {}

// On synthetic inputs a lower precision may differ by any amount, so the outputs are not compared.
tuner::Measured ErrorBudget::time_together(const std::vector<worker::BuiltLibrary>& libraries) {
  Order order;
  for (const worker::BuiltLibrary& library : libraries)
    order.add_library(fmt::format("precision{}.so", order.files.size()), library.file(), library.name(),
                      library.steps());
  return job_.measure_model(std::move(order), HUGE_VAL);
}

// Times the steps of all the libraries in one request, so that drift in the machine's speed favours none. If
// that fails, as when the device lacks the memory, each is timed beside the model in its stored precision.
worker::Study::Timings ErrorBudget::time_steps(const std::vector<worker::BuiltLibrary>& libraries) {
  tuner::Measured all = time_together(libraries);
  if (!is_timed(all, 0)) all = time_together({stored_});
  if (!is_timed(all, 0)) {
    throw failure("--max-error needs to time the whole model, and cannot: " +
                  (all.refusal.empty() ? all.verdicts[0].detail : all.refusal));
  }
  stored_cost_ = all.verdicts[0].cost;
  worker::Study::Timings timings;
  for (size_t index = 0; index < libraries.size(); ++index) {
    const bool has_costs = index < all.verdicts.size() && is_timed(all, index);
    const tuner::Measured measured = has_costs ? all : time_together({stored_, libraries[index]});
    const size_t place = has_costs ? index : 1;
    worker::Study::Costs& costs = *timings.add_libraries();
    if (!is_timed(measured, 0) || !is_timed(measured, place)) {
      job_.note(fmt::format("{} cannot be timed, so no layer takes it: {}",
                            std::filesystem::path(libraries[index].file()).stem().string(),
                            measured.refusal.empty() ? measured.verdicts[place].detail : measured.refusal));
      continue;
    }
    for (const double cost : measured.verdicts[place].step_costs)
      costs.add_of_steps(cost * stored_cost_ / measured.verdicts[0].cost);
  }
  return timings;
}

void ErrorBudget::choose(double job_seconds) {
  const double start = job_.clock();
  const double end = start + std::min(kShareOfTime * job_seconds, kMostSeconds);
  job_.set_activity("fitting scales to the samples");
  worker::Study step;
  step.set_folder(scratch_.path());
  step.set_seconds(end - job_.clock());
  const worker::StudyReply written = workers_.study(step, samples_);
  const std::vector<worker::BuiltLibrary> libraries(written.libraries().begin(), written.libraries().end());
  stored_ = libraries.at(0);

  job_.set_activity("timing each precision");
  const double before = job_.clock();
  *step.mutable_timings() = time_steps(libraries);
  // The closing work (timing two libraries, measuring one's error) takes about as long as timing four.
  closing_seconds_ = (job_.clock() - before) * 4 / static_cast<double>(std::max<size_t>(libraries.size(), 2));
  for (const worker::BuiltLibrary& library : std::span(libraries).subspan(1))
    std::filesystem::remove(library.file());

  job_.set_activity("measuring errors on the samples");
  const double latest = start + job_seconds - kShippingInSchemes * (job_.clock() - start);
  step.set_seconds(std::max(std::min(end, latest) - job_.clock(), 0.0));
  take(workers_.study(step, samples_));
  workers_.adopt(chosen_.layers);
}

void ErrorBudget::take(const worker::StudyReply& choice) {
  bool lowers_any = false;
  for (const worker::Layer& layer : choice.layers()) {
    chosen_.layers.push_back({layer.name(), layer.shape(), layer.precision(), layer.error(), layer.cost(),
                              layer.float_cost(), layer.scales()});
    lowers_any = lowers_any || layer.precision() != name_of(Scheme::fp32);
  }
  for (const worker::StudyReply::TradeOff& point : choice.trade_offs())
    chosen_.trade_offs.push_back({point.cost(), point.error(), point.is_measured()});
  chosen_.output_error = choice.error();
  if (lowers_any) {
    job_.note(fmt::format("the chosen precisions have an error of {:.3g}% on {} held-out samples",
                          100 * choice.error(), choice.held_out()));
  } else {
    job_.note(std::string(choice.layers().empty()          ? "the model has no float32 matmul or convolution"
                          : choice.trade_offs().size() < 2 ? "no lower precision is faster on this device"
                                                           : "no lower precision fits --max-error") +
              ", so the model's float32 stays float32");
  }
}

double ErrorBudget::error_of(const std::filesystem::path& library) {
  worker::Study step;
  step.mutable_judge()->set_file(library);
  step.mutable_judge()->set_name(record_.name);
  const worker::StudyReply reply = workers_.study(step, samples_);
  return reply.has_error() ? reply.error() : chosen_.output_error.value_or(0);
}

ModelCosts ErrorBudget::time_beside_stored(const std::filesystem::path& library, double tuned_cost) {
  std::vector<worker::BuiltLibrary> pair{stored_, {}};
  pair[0].clear_steps();
  pair[1].set_file(library);
  pair[1].set_name(record_.name);
  const tuner::Measured measured = time_together(pair);
  if (!is_timed(measured, 0) || !is_timed(measured, 1)) return {stored_cost_, tuned_cost};
  // The machine's speed may have drifted since the layers were timed. Their costs are shown beside the ones
  // measured here, so they are rescaled.
  const double drift = measured.verdicts[0].cost / std::exchange(stored_cost_, measured.verdicts[0].cost);
  for (db::TradeOff& point : chosen_.trade_offs) point.cost *= drift;
  for (db::PlanLayer& layer : chosen_.layers) {
    layer.cost *= drift;
    layer.float_cost *= drift;
  }
  return {stored_cost_, measured.verdicts[1].cost};
}

}  // namespace hone
