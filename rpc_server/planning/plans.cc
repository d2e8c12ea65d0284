#include "rpc_server/planning/plans.h"

#include <algorithm>
#include <set>

#include "rpc_server/planning/transfer.h"
#include "support/error.h"

namespace hone {
namespace {

std::optional<db::Plan> logged_plan(const db::Log& log, const ModelIdentity& model,
                                    const db::Setting& setting, const std::string& job) {
  if (job.empty()) return log.find_plan(model.hash, model.options, setting);
  const db::Job found = finished_job(log, job);
  if (found.model_hash != model.hash) throw bad_input("job " + job + " tuned another model, " + found.model);
  if (found.options != model.options) throw bad_input("job " + job + " had other options: " + found.options);
  return found.setting.codegen_version == setting.codegen_version ? log.find_plan(job) : std::nullopt;
}

// From further away, another's schedule is no better a guess than the default.
std::optional<Schedule> transferred(const db::Log& log, const TaskSummary& task, const db::Setting& setting) {
  constexpr double kFurthest = 2.5;
  const std::vector<TransferredSchedule> nearest = find_transfers(log, task, setting, Sources::to_build, 1);
  if (nearest.empty() || nearest[0].distance > kFurthest) return {};
  // What has been tried here without leaving a winner has failed.
  if (log.has_trials(task.key, setting)) return {};
  // Which algorithm wins turns on the exact extents, and the other knobs go with it.
  const Schedule& schedule = nearest[0].schedule;
  if (schedule.contains("algorithm") && schedule.at("algorithm") != task.default_schedule.at("algorithm"))
    return {};
  return schedule;
}

bool has_later_trials(const db::Log& log, const db::Job& planned) {
  return std::ranges::any_of(log.jobs_of_model(planned.model_hash), [&](const db::Job& job) {
    return job.started_at > planned.started_at && job.trials > 0 && job.options == planned.options &&
           job.setting.device == planned.setting.device && job.setting.threads == planned.setting.threads &&
           job.setting.target == planned.setting.target;
  });
}

// A user who tuned with one flag and builds without it should hear of that.
std::vector<std::string> notes_on_other_jobs(const db::Log& log, const ModelIdentity& model,
                                             const db::Setting& setting) {
  std::set<std::string> notes;
  for (const db::Job& job : log.jobs_of_model(model.hash)) {
    const db::Setting& other = job.setting;
    if (job.state != db::JobState::done || other.codegen_version != setting.codegen_version) continue;
    std::string flags;
    if (other.device != setting.device) flags += " --device " + other.device;
    if (other.target != setting.target) flags += " --target " + other.target;
    if (other.threads != setting.threads) flags += " --threads " + std::to_string(other.threads);
    if (job.options != model.options)
      flags += (flags.empty() ? "" : " and") + std::string(" the options ") + job.options;
    notes.insert("the log has a plan for this model with" + flags);
  }
  return {notes.begin(), notes.end()};
}

}  // namespace

ChosenPlan choose_plan(const db::Log& log, std::span<const TaskSummary> tasks, const ModelIdentity& model,
                       const db::Setting& setting, const std::string& job) {
  ChosenPlan chosen;
  Plan shipped;
  if (const std::optional<db::Plan> plan = logged_plan(log, model, setting, job)) {
    chosen.job = plan->job.id;
    if (job.empty() && has_later_trials(log, plan->job))
      chosen.notes.emplace_back(
          "a later job did not finish; any `hone tune` that finishes takes up its results");
    for (const db::PlanKernel& kernel : plan->kernels)
      shipped[kernel.task] = {parse_schedule(kernel.schedule), kernel.source};
  }

  std::vector<std::string> untuned;
  for (const TaskSummary& task : tasks) {
    PlanEntry entry{task.default_schedule, "default"};
    if (shipped.contains(task.key)) {
      entry = shipped[task.key];
    } else if (const std::optional<db::Winner> winner = log.find_winner(task.key, setting)) {
      entry = {parse_schedule(winner->schedule), "tuned"};
    } else if (const std::optional<Schedule> schedule = transferred(log, task, setting)) {
      entry = {*schedule, "transferred"};
    }
    if (!contains(task.space, entry.schedule)) {
      chosen.notes.push_back("the logged schedule of " + task.key +
                             " is outside its space, so it is refused and the task takes its default");
      entry = {task.default_schedule, "default"};
    }
    if (entry.source != "tuned") untuned.push_back(task.key);
    if (const std::string fault =
            entry.source == "default" ? log.fault_of(task.key, to_json(task.default_schedule), setting) : "";
        !fault.empty()) {
      throw failure("no schedule of " + task.key + " in the log has passed its check. Its default: " + fault);
    }
    ++(entry.source == "tuned"         ? chosen.tuned
       : entry.source == "transferred" ? chosen.transferred
                                       : chosen.untuned);
    chosen.plan[task.key] = entry;
  }
  chosen.stale = std::ssize(log.stale_tasks(untuned, setting));
  if (chosen.job.empty() && !untuned.empty())
    std::ranges::copy(notes_on_other_jobs(log, model, setting), std::back_inserter(chosen.notes));
  return chosen;
}

void require_tuned(const ChosenPlan& chosen) {
  const int64_t missing = chosen.untuned + chosen.transferred;
  if (missing == 0) return;
  std::string message = std::to_string(missing) + " of " + std::to_string(missing + chosen.tuned) +
                        " tasks are not tuned, and --strict needs all";
  for (const std::string& note : chosen.notes) message += "\n  " + note;
  throw failure(message);
}

db::Job finished_job(const db::Log& log, const std::string& id) {
  db::Job job = log.require_job(id);
  if (job.state != db::JobState::done)
    throw bad_input("job " + id + " has no library: its state is " + std::string(name_of(job.state)));
  return job;
}

db::Setting setting_of_job(const db::Log& log, const std::string& id, const Wishes& wishes) {
  const db::Setting own = finished_job(log, id).setting;
  if ((!wishes.device.empty() && wishes.device != own.device) ||
      (wishes.threads > 0 && wishes.threads != own.threads) ||
      (!wishes.target.empty() && parse_target(wishes.target).name != own.target)) {
    throw bad_input("job " + id + " was for --device " + own.device + " --target " + own.target +
                    " --threads " + std::to_string(own.threads));
  }
  return {own.device, own.target, own.threads, kCodegenVersion};
}

}  // namespace hone
