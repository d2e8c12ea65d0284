// The jobs, the devices and the failures.
#include <fmt/format.h>

#include "dashboard/sections.h"
#include "support/display.h"
#include "support/text.h"

namespace hone::dashboard {
namespace {

Html jobs_table(const std::vector<db::JobSummary>& jobs, const Links& links) {
  if (jobs.empty()) return styled("p", "quiet", "There are none yet. `hone tune MODEL` starts one.");
  std::vector<std::vector<Html>> rows;
  for (const db::JobSummary& job : jobs) {
    const Html id = styled("code", "", job.id);
    rows.push_back({links(job.id).empty() ? id : element("a", {{"href", links(job.id)}}, id), job.model,
                    job.setting.device, std::to_string(job.setting.threads), state_badge(job.state),
                    std::to_string(job.trials), std::to_string(job.failures),
                    cost_text(job.default_cost, job.unit), cost_text(job.tuned_cost, job.unit),
                    speedup_text(job.default_cost, job.tuned_cost), job.user,
                    styled("time", "", time_text(job.started_at))});
  }
  return table({"Job", "Model", "Device", "Threads ", "State", "Trials ", "Failed ", "Default ", "Tuned ",
                "Speed-up ", "User", "Started (UTC)"},
               rows);
}

Html devices_table(const std::vector<v1::DeviceStatus>& statuses) {
  if (statuses.empty())
    return styled("p", "quiet", "There are none yet. `hone-agent --server HOST:PORT` adds one.");
  std::vector<std::vector<Html>> rows;
  for (const v1::DeviceStatus& status : statuses) {
    const v1::DeviceDescription& device = status.device();
    rows.push_back({device.key(), status.name(), state_badge(status.state()) + " " + status.reason(),
                    device.target(), std::to_string(device.cores()), device.hardware()});
  }
  return table({"Key", "Agent", "State", "Target", "Cores ", "Hardware"}, rows);
}

}  // namespace

std::string cost_text(std::optional<double> cost, const std::string& unit) {
  return cost ? format_cost(*cost, unit) : "–";
}

std::string speedup_text(std::optional<double> before, std::optional<double> after) {
  return before && after ? fmt::format("{:.2f}×", *before / *after) : "–";
}

Html state_badge(const std::string& state) { return styled("span", "state " + state, state); }

std::string time_text(const std::string& logged) {
  return replace_all(logged.substr(0, logged.rfind(':')), "T", " ");
}

Html failures_of(const Sources& sources, const std::vector<db::JobSummary>& jobs) {
  constexpr size_t kMostCauses = 20;
  int64_t failures = 0;
  for (const db::JobSummary& job : jobs) failures += job.failures;
  if (failures == 0) return styled("p", "quiet", "No trial has failed.");
  std::vector<std::vector<Html>> rows;
  for (const db::Cause& cause : db::causes_of_failure(sources.query, jobs)) {
    if (rows.size() < kMostCauses)
      rows.push_back({std::to_string(cause.count), state_badge(cause.status), cause.detail,
                      styled("code", "", cause.task)});
  }
  const std::string scope =
      failures > db::kMostFailuresRead
          ? fmt::format("These are of the newest {} of {}. ", db::kMostFailuresRead, failures)
          : "";
  return table({"Trials ", "Status", "The newest of them", "Its task"}, rows) +
         styled("p", "quiet",
                Html(scope) + styled("code", "", "hone db trials --status failed") + " lists them all.");
}

Html overview(const Sources& sources, const std::vector<db::JobSummary>& jobs, const Links& links) {
  const int64_t count = db::count_jobs(sources.query);
  const Html scope = count > std::ssize(jobs)
                         ? styled("p", "quiet", fmt::format("The newest {} of {}.", jobs.size(), count))
                         : Html();
  return styled("section", "", styled("h2", "", "Jobs") + jobs_table(jobs, links) + scope) +
         styled("section", "", styled("h2", "", "Devices") + devices_table(sources.devices())) +
         styled("section", "", styled("h2", "", "Failures by cause") + failures_of(sources, jobs));
}

}  // namespace hone::dashboard
