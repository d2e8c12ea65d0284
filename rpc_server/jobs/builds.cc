#include "rpc_server/jobs/builds.h"

#include "rpc_server/devices/delivery.h"
#include "rpc_server/jobs/device_choice.h"
#include "rpc_server/planning/plans.h"

namespace hone {
namespace {

// A model, imported, with the plan that the log has for it.
struct PlannedModel {
  PlannedModel(Farm& farm, const v1::BuildRequest& request, const db::Setting& setting,
               const std::stop_token& stop)
      : model(farm.store.stage(request.model())),
        options(canonical_json(parse_model_options(request.model().options()))),
        workers(farm.compilers, model, options, setting, stop),
        info{library_name(request.model().name(), model.file), workers.model_hash(), setting.device} {
    const LoggedPlan logged =
        find_logged_plan(farm.log, {workers.model_hash(), options}, setting, request.job());
    workers.adopt(logged.layers);
    chosen = choose_plan(farm.log, workers.regions(), std::bind_front(&Workers::task, &workers), logged);
    if (request.strict()) require_tuned(chosen);
  }

  v1::BuildSummary summary() const {
    v1::BuildSummary summary;
    summary.set_tuned(chosen.tuned);
    summary.set_transferred(chosen.transferred);
    summary.set_untuned(chosen.untuned);
    summary.set_stale(chosen.stale);
    summary.set_job(chosen.job);
    summary.mutable_notes()->Add(chosen.notes.begin(), chosen.notes.end());
    return summary;
  }

  StagedModel model;
  std::string options;
  Workers workers;
  LibraryInfo info;
  ChosenPlan chosen;
};

}  // namespace

v1::BuildSummary build_from_log(Farm& farm, const v1::BuildRequest& request,
                                const std::filesystem::path& folder, const std::stop_token& stop) {
  std::vector wishes{wishes_of(request.model())};
  for (const v1::BuildRequest::Variant& other : request.others())
    wishes.push_back({other.device(), other.target(), request.model().threads()});
  const std::vector<db::Setting> settings = choose_variants(wishes, request.job(), [&](const Wishes& own) {
    return request.job().empty() ? choose_setting(own, farm.log.devices())
                                 : setting_of_job(farm.log, request.job(), own);
  });
  PlannedModel planned(farm, request, settings[0], stop);
  std::vector<worker::Library::Variant> others;
  for (const db::Setting& setting : std::span(settings).subspan(1)) {
    const PlannedModel other(farm, request, setting, stop);
    others.push_back(other.workers.variant(other.chosen.plan, other.info));
    add_variant(planned.chosen, other.chosen, setting.target);
  }
  const TemporaryFolder scratch = planned.workers.scratch();
  planned.workers.write_library(planned.chosen.plan, planned.info, scratch.path(), false, others);
  std::filesystem::rename(scratch.path(), folder);
  v1::BuildSummary summary = planned.summary();
  summary.set_others(std::ssize(others));
  return summary;
}

v1::BenchReply bench_from_log(Farm& farm, const v1::BuildRequest& request, const std::string& user,
                              const std::stop_token& stop) {
  Wishes wishes = wishes_of(request.model());
  if (!request.job().empty()) {
    const db::Setting own = setting_of_job(farm.log, request.job(), wishes);
    wishes = {own.device, own.target, own.threads};
  }
  const db::Setting setting = choose_on_farm(farm, wishes, false).value();
  // A bench gets the highest priority, because its user is waiting and it needs only one measurement.
  DevicePool::Claim claim(farm.devices, {"bench", user, kHighestPriority, setting.device, setting.threads,
                                         farm.limits.patience_seconds});
  PlannedModel planned(farm, request, setting, stop);
  const TemporaryFolder scratch = planned.workers.scratch();
  const std::filesystem::path library = scratch.path() / "bench.so";
  planned.workers.write_library(planned.chosen.plan, planned.info, library, true);

  Order order;
  order.add_library(library.filename(), library, planned.info.name);
  order.measure.set_workload(planned.workers.build_workload(""));
  order.measure.set_threads(static_cast<int32_t>(setting.threads));
  const tuner::Measured measured = deliver(claim, order, stop);
  if (!measured.refusal.empty() || measured.verdicts[0].status != TrialStatus::ok) {
    throw failure("the library cannot be timed on " + measured.agent + ": " +
                  (measured.refusal.empty() ? measured.verdicts[0].detail : measured.refusal));
  }
  v1::BenchReply reply;
  *reply.mutable_summary() = planned.summary();
  reply.set_median(measured.verdicts[0].cost);
  reply.set_unit(farm.log.find_device(setting.device).value().unit);
  reply.set_device(setting.device);
  reply.set_agent(measured.agent);
  reply.set_size(planned.workers.size());
  return reply;
}

}  // namespace hone
