// One job: what tuning gained, and where the model's time goes.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "dashboard/sections.h"
#include "support/display.h"
#include "support/text.h"

namespace hone::dashboard {
namespace {

using Kernels = std::vector<db::KernelSummary>;

// A job has no plan until it is done, so an unfinished job's kernels come from its live status.
Kernels kernels_so_far(const v1::JobStatus& status) {
  Kernels kernels;
  for (const v1::TaskStatus& task : status.tasks()) {
    db::KernelSummary& row = kernels.emplace_back(
        db::KernelSummary{{task.key(), task.kind(), task.shape()}, {.count = task.count()}});
    if (task.has_best_cost()) row.kernel.cost = task.best_cost();
    if (task.has_default_cost()) row.kernel.default_cost = task.default_cost();
  }
  return kernels;
}

double total_of(const db::KernelSummary& row) {
  return static_cast<double>(row.kernel.count) * row.kernel.cost.value_or(0);
}

// The roofline's limits: the highest rates of flops and of bytes, per unit of cost, among a job's kernels.
struct Roof {
  explicit Roof(const Kernels& kernels) {
    for (const auto& [task, kernel] : kernels) {
      if (!kernel.cost) continue;
      flop = std::max(flop, static_cast<double>(task.flop) / *kernel.cost);
      bytes = std::max(bytes, static_cast<double>(task.bytes) / *kernel.cost);
    }
  }

  double flop = 0;
  double bytes = 0;
};

Html bar(const char* style, double fraction, const std::string& text) {
  const Html filled =
      element("i", {{"style", fmt::format("width:{:.1f}%", 100 * std::clamp(fraction, 0.0, 1.0))}});
  return styled("span", "gauge", styled("span", std::string("bar ") + style, filled) + text);
}

Html roofline_of(const db::KernelSummary& row, const Roof& roof) {
  const auto& [task, kernel] = row;
  if (!kernel.cost || roof.bytes == 0) return "–";
  const double arithmetic =
      kernel.least_cost.value_or(roof.flop > 0 ? static_cast<double>(task.flop) / roof.flop : 0);
  const double memory = static_cast<double>(task.bytes) / roof.bytes;
  const double fraction = std::min(std::max(arithmetic, memory) / *kernel.cost, 1.0);
  return bar("roof", fraction,
             fmt::format("{:.0f}% of {}", 100 * fraction, arithmetic >= memory ? "arithmetic" : "memory"));
}

Html description_of(const db::KernelSummary& row) {
  const auto& [task, kernel] = row;
  Html title = styled("b", "", task.kind) + " " + task.shape;
  if (kernel.schedule.empty()) return title;
  const auto fact = [](const char* name, const Html& value) {
    return styled("dt", "", name) + styled("dd", "", value);
  };
  const Html facts = fact("Task", styled("code", "", task.key)) + fact("Layout", task.layout) +
                     fact("Nodes", list_in_words(kernel.nodes, 12)) +
                     fact("Schedule", styled("code", "schedule", replace_all(kernel.schedule, ",", ", ")) +
                                          " (" + kernel.source + ")");
  return styled("details", "",
                styled("summary", "", title) + styled("dl", "", facts) +
                    (kernel.loops.empty() ? Html() : styled("pre", "", kernel.loops)));
}

Html kernels_table(Kernels kernels, const std::string& unit) {
  if (kernels.empty()) return styled("p", "quiet", "The log has a job's kernels once it is done.");
  std::ranges::sort(kernels, std::greater(), total_of);
  double all = 0;
  for (const db::KernelSummary& row : kernels) all += total_of(row);
  const Roof roof(kernels);
  std::vector<std::vector<Html>> rows;
  for (const db::KernelSummary& row : kernels) {
    const db::PlanKernel& kernel = row.kernel;
    const Html share = kernel.cost && all > 0 ? bar("share", total_of(row) / total_of(kernels[0]),
                                                    fmt::format("{:.1f}%", 100 * total_of(row) / all))
                                              : "–";
    rows.push_back({description_of(row), std::to_string(kernel.count), share,
                    cost_text(kernel.default_cost, unit), cost_text(kernel.cost, unit),
                    speedup_text(kernel.default_cost, kernel.cost), roofline_of(row, roof)});
  }
  return table({"Kernel", "Uses ", "Share of the model", "Default ", "Tuned ", "Speed-up ", "Roofline"},
               rows) +
         styled("p", "quiet",
                "Open a kernel for its schedule and its loops. The roof of arithmetic is the processor's "
                "measured peak, or else the best "
                "rate among these kernels. That of memory is the best rate among them.");
}

// Nothing for a job whose regions had no choice.
Html regions_section(const std::vector<db::PlanCover>& covers, const std::string& unit) {
  const auto cost_of = [&](const db::PlanCover& cover) {
    return cost_text(cover.cost, unit) +
           (cover.cost_in_model ? " (" + cost_text(cover.cost_in_model, unit) + " in the model)" : "");
  };
  const auto name_of = [](const db::PlanCover& cover) {
    return styled("code", "", cover.cover) + (cover.is_default ? " (default)" : "");
  };
  std::multimap<double, std::vector<Html>, std::greater<>> by_cost;
  for (const db::PlanCover& chosen : covers) {
    if (!chosen.is_chosen) continue;
    Html beaten;
    std::optional<double> default_cost;
    for (const db::PlanCover& other : covers) {
      if (other.region != chosen.region) continue;
      if (other.is_default) default_cost = other.cost;
      if (!other.is_chosen) beaten += styled("div", "", name_of(other) + ": " + cost_of(other));
    }
    by_cost.emplace(static_cast<double>(chosen.count) * chosen.cost.value_or(0),
                    std::vector<Html>{chosen.shape, std::to_string(chosen.count), name_of(chosen),
                                      cost_of(chosen), speedup_text(default_cost, chosen.cost), beaten});
  }
  if (by_cost.empty()) return {};
  std::vector<std::vector<Html>> rows;
  for (auto& entry : by_cost) rows.push_back(std::move(entry.second));
  return styled("h3", "", "Regions") +
         table({"Parts", "Uses ", "Chosen", "Cost ", "Speed-up ", "It beat"}, rows) +
         styled("p", "quiet",
                "A cover numbers the region's parts from 1. Each cost is with the best schedules found.");
}

Html figures_of(const db::JobSummary& job) {
  const auto figure = [](const char* name, const std::string& value) {
    return styled("div", "", styled("b", "", value) + name);
  };
  return styled("div", "figures",
                figure("default", cost_text(job.default_cost, job.unit)) +
                    figure("tuned", cost_text(job.tuned_cost, job.unit)) +
                    figure("speed-up", speedup_text(job.default_cost, job.tuned_cost)) +
                    (job.output_error ? figure("error", format_share(*job.output_error)) : Html()) +
                    figure("trials", std::to_string(job.trials)) +
                    figure("failed", std::to_string(job.failures)));
}

}  // namespace

Html job_section(const Sources& sources, const db::JobSummary& job) {
  const v1::JobStatus live = is_unfinished(job) ? sources.job(job.id) : v1::JobStatus();
  const db::Setting& setting = job.setting;
  Html html = styled("h2", "",
                     Html(job.model + (setting.device.empty() ? " " : " on " + setting.device + " ")) +
                         state_badge(job.state));
  html += styled("p", "quiet",
                 Html("Job ") + styled("code", "", job.id) +
                     fmt::format("{}, {}, threads {}{}, started {} UTC{}, with ",
                                 job.label.empty() ? "" : " (" + job.label + ")", setting.target,
                                 setting.threads, job.size.empty() ? "" : ", timed" + db::at_size(job.size),
                                 time_text(job.started_at), job.user.empty() ? "" : " by " + job.user) +
                     styled("code", "", job.options));
  if (!job.error.empty()) html += styled("p", "error", job.error);
  if (!live.activity().empty()) html += styled("p", "", "Now " + live.activity() + ".");
  html += figures_of(job) + precision_section(sources, job);
  html += styled("h3", "", "Latency against tuning time") +
          latency_chart(db::milestones_of(sources.query, job.id), job.unit);
  html += styled("h3", "", "Kernels") +
          kernels_table(is_unfinished(job) ? kernels_so_far(live) : db::kernels_of(sources.query, job.id),
                        job.unit);
  html += regions_section(db::covers_of(sources.query, job.id), job.unit);
  html += styled("h3", "", "Failures by cause") + failures_of(sources, {job});
  return element("section", {{"id", "job-" + job.id}}, html);
}

}  // namespace hone::dashboard
