#include "rpc_server/services/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <fstream>

namespace hone {
namespace {

int64_t resident_bytes() {
  int64_t all_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string render_metrics(const Farm& farm, const Jobs& jobs) {
  prometheus::Registry registry;
  const auto gauges = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
  };
  const auto counters = [&](const char* name, const char* help) -> auto& {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
  };
  const auto add = [](auto& family, const prometheus::Labels& labels, int64_t value) {
    family.Add(labels).Increment(static_cast<double>(value));
  };

  auto& devices = gauges("hone_devices", "Connected agents");
  for (const v1::DeviceStatus& status : farm.devices.statuses())
    add(devices, {{"key", status.device().key()}, {"state", status.state()}}, 1);

  auto& builders = gauges("hone_builder_cores", "Of the connected builders");
  for (const v1::BuilderStatus& status : farm.builders.statuses())
    add(builders, {{"state", status.state()}}, status.cores());

  auto& candidates = counters("hone_candidates_total", "Candidates, by what supplied their code");
  for (size_t origin = 0; origin < kCandidateOriginNames.size(); ++origin)
    add(candidates, {{"origin", kCandidateOriginNames.at(origin)}}, farm.candidates_by_origin.at(origin));
  add(gauges("hone_cache_bytes", "Compiled candidates in memory"), {}, farm.candidates.bytes());

  auto& unfinished = gauges("hone_jobs", "Unfinished jobs");
  auto& ended = counters("hone_jobs_ended_total", "Jobs that have ended");
  for (const db::JobState state : db::kJobStates) {
    const prometheus::Labels labels{{"state", std::string(name_of(state))}};
    if (state == db::JobState::queued || state == db::JobState::running) {
      add(unfinished, labels, 0);
    } else {
      add(ended, labels, farm.ended_jobs_by_state.at(static_cast<size_t>(state)));
    }
  }
  for (const auto& [id, status] : jobs.statuses()) {
    if (!has_ended(status)) add(unfinished, {{"state", status.state()}}, 1);
  }

  auto& trials = counters("hone_trials_total", "Trials committed to the log");
  for (size_t status = 0; status < kTrialStatusNames.size(); ++status)
    add(trials, {{"status", std::string(kTrialStatusNames.at(status))}}, farm.trials_by_status.at(status));

  auto& leases = counters("hone_leases_total", "Orders that were sent to an agent");
  const DevicePool::LeaseCounts counts = farm.devices.lease_counts();
  add(leases, {{"outcome", "answered"}}, counts.answered);
  add(leases, {{"outcome", "lost"}}, counts.lost);

  add(gauges("hone_store_bytes", "Stored models and libraries"), {}, farm.store.bytes());
  add(gauges("process_resident_memory_bytes", "Of the server, without its workers"), {}, resident_bytes());
  return prometheus::TextSerializer().Serialize(registry.Collect());
}

}  // namespace hone
