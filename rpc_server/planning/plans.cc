#include "rpc_server/planning/plans.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/plan/covers.h"
#include "db/summaries.h"
#include "rpc_server/planning/faults.h"
#include "rpc_server/planning/transfer.h"
#include "support/error.h"

namespace hone {
namespace {

bool has_error_budget(const ModelIdentity& model) {
  return nlohmann::json::parse(model.options).contains("max_error");
}

std::optional<db::Plan> logged_plan(const db::Log& log, const ModelIdentity& model,
                                    const db::Setting& setting, const std::string& job) {
  if (job.empty()) return log.find_plan(model.hash, model.options, setting);
  const db::Job found = finished_job(log, job);
  if (found.model_hash != model.hash) throw bad_input("job " + job + " tuned another model, " + found.model);
  if (found.options != model.options) throw bad_input("job " + job + " had other options: " + found.options);
  return found.setting.codegen_version == setting.codegen_version ? log.find_plan(job) : std::nullopt;
}

// The schedule of the most similar tuned task, if it is within kFurthest. A more distant task's schedule is
// no better a guess than the default.
std::optional<Schedule> transferred(const db::Log& log, const TaskSummary& task, const db::Setting& setting) {
  constexpr double kFurthest = 2.5;
  const std::vector<TransferredSchedule> nearest = find_transfers(log, task, setting, Sources::to_build, 1);
  if (nearest.empty() || nearest[0].distance > kFurthest) return {};
  // A task that has trials in this setting but no winner keeps its default, which has been checked.
  if (log.has_trials(task.key, setting)) return {};
  const Schedule& schedule = nearest[0].schedule;
  if (!task.space.is_transferable(schedule)) return {};
  return schedule;
}

bool has_later_trials(const db::Log& log, const db::Job& planned) {
  return std::ranges::any_of(log.jobs_of_model(planned.model_hash), [&](const db::Job& job) {
    return job.started_at > planned.started_at && job.trials > 0 && job.options == planned.options &&
           job.setting.device == planned.setting.device && job.setting.threads == planned.setting.threads &&
           job.setting.target == planned.setting.target;
  });
}

// The first of the task's planned, winning, transferred and default schedules that may ship. If the planned
// schedule is refused, the default comes next unless it has failed too, so that --strict notices.
std::optional<PlanEntry> choose_entry(const db::Log& log, const TaskSummary& task, const db::Setting& setting,
                                      const Plan& planned, std::vector<std::string>& notes) {
  const std::map<Schedule, Verdict> failed = failed_schedules(log, task, setting);
  const auto may_ship = [&](const Schedule& schedule) {
    const std::string fault = !task.space.contains(schedule) ? "is outside its space"
                              : failed.contains(schedule) ? "has failed (" + failed.at(schedule).detail + ")"
                                                          : "";
    if (!fault.empty())
      notes.push_back("the logged schedule of " + task.key + " " + fault + ", so it is refused");
    return fault.empty();
  };
  const bool is_planned = planned.schedules.contains(task.key);
  if (is_planned && may_ship(planned.schedules.at(task.key).schedule)) return planned.schedules.at(task.key);
  const bool has_default = !failed.contains(task.default_schedule);
  if (is_planned && has_default) return PlanEntry{task.default_schedule, "default"};
  if (const std::optional<db::Winner> winner = log.find_winner(task.key, setting)) {
    if (const Schedule schedule = parse_schedule(winner->schedule); may_ship(schedule))
      return PlanEntry{schedule, "tuned"};
  } else if (const std::optional<Schedule> schedule = transferred(log, task, setting)) {
    if (!failed.contains(*schedule) && task.space.contains(*schedule))
      return PlanEntry{*schedule, "transferred"};
  }
  return has_default ? std::optional(PlanEntry{task.default_schedule, "default"}) : std::nullopt;
}

// The wanted cover, or if one of its tasks cannot ship, the cover that keeps the most of it.
Cover usable_cover(const Region& region, const Cover& wanted,
                   const std::function<bool(const std::string&)>& can_ship) {
  if (std::ranges::all_of(tasks_of(region, wanted), can_ship)) return wanted;
  std::vector<double> costs;
  for (const Alternative& alternative : region.alternatives) {
    // An alternative outside the wanted cover may never have been measured, so unfused parts are preferred.
    const double cost = std::ranges::count(wanted, costs.size()) > 0 ? 0
                        : alternative.parts.size() == 1 ? 1
                                                        : 2 * static_cast<double>(alternative.parts.size());
    costs.push_back(std::ranges::all_of(alternative.tasks, can_ship) ? cost : kUnusable);
  }
  const CheapestCovers covers(region, costs);
  return covers.cost() == kUnusable ? wanted : covers.cover();
}

// Notes on the model's other jobs, so that a user who tuned with a flag and builds without it is told.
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
    // A job that differs in nothing has no plan that could be used: it was forgotten, for example.
    if (!flags.empty())
      notes.insert("this model has not been tuned for this build, but it has been with" + flags);
  }
  return {notes.begin(), notes.end()};
}

}  // namespace

Covers covers_of(const db::Plan& plan, std::span<const Region> regions) {
  Covers covers;
  for (const db::PlanCover& logged : plan.covers) {
    if (!logged.is_chosen) continue;
    const auto region = std::ranges::find(regions, logged.region, &Region::key);
    if (region != regions.end() && parse_cover(*region, logged.cover)) covers[logged.region] = logged.cover;
  }
  return covers;
}

std::vector<db::PlanLayer> planned_layers(const db::Query& query, const ModelIdentity& model,
                                          const db::Setting& setting, const std::string& job) {
  if (!has_error_budget(model)) return {};
  return db::layers_of(query, db::planning_job(query, model.hash, model.options, setting, job), true);
}

Recipe recipe_of(std::span<const db::PlanLayer> layers) {
  Recipe recipe;
  for (const db::PlanLayer& layer : layers) recipe.push_back(parse_precision(layer.precision, layer.scales));
  return recipe;
}

LoggedPlan find_logged_plan(const db::Log& log, const ModelIdentity& model, const db::Setting& setting,
                            const std::string& job) {
  LoggedPlan found{model, setting, !job.empty(), logged_plan(log, model, setting, job)};
  if (found.plan)
    found.layers = planned_layers([&](const std::string& sql) { return log.query(sql); }, model, setting,
                                  found.plan->job.id);
  return found;
}

ChosenPlan choose_plan(const db::Log& log, std::span<const Region> regions, const TaskSource& summarize,
                       const LoggedPlan& logged) {
  const ModelIdentity& model = logged.model;
  const db::Setting& setting = logged.setting;
  ChosenPlan chosen;
  Plan shipped;
  if (const std::optional<db::Plan>& plan = logged.plan) {
    chosen.job = plan->job.id;
    if (!logged.is_named && has_later_trials(log, plan->job))
      chosen.notes.emplace_back(
          "a later job left no plan; any `hone tune` that finishes takes up its results");
    for (const db::PlanKernel& kernel : plan->kernels)
      shipped.schedules[kernel.task] = {parse_schedule(kernel.schedule), kernel.source};
    shipped.covers = covers_of(*plan, regions);
  } else if (!logged.is_named && has_error_budget(model)) {
    chosen.lacks_precisions = true;
    chosen.notes.emplace_back(
        "the log has no plan for this --max-error, so the library is float32; `hone tune` with --calibration "
        "chooses the precisions");
  }

  if (std::ranges::any_of(shipped.schedules,
                          [](const auto& entry) { return entry.second.source == "default"; })) {
    chosen.notes.push_back("job " + chosen.job +
                           " kept some defaults: it did not search those tasks, or their winners lost or "
                           "failed in the whole model");
  }

  std::map<std::string, std::optional<PlanEntry>> entries;
  const auto can_ship = [&](const std::string& task) {
    if (!entries.contains(task))
      entries[task] = choose_entry(log, summarize(task), setting, shipped, chosen.notes);
    return entries[task].has_value();
  };
  for (const Region& region : regions) {
    const Cover wanted = cover_in(shipped.covers, region);
    const Cover cover = usable_cover(region, wanted, can_ship);
    chosen.plan.covers[region.key] = to_string(region, cover);
    if (cover != wanted) {
      chosen.notes.push_back("a task of " + region.key +
                             " has no schedule that passed its check, so it runs as " +
                             to_string(region, cover));
    }
  }

  std::vector<std::string> untuned;
  for (const TaskUse& use : task_uses(regions, chosen.plan.covers)) {
    const std::optional<PlanEntry>& found = entries.at(use.task);
    if (!found) {
      throw failure("no schedule of " + use.task + " in the log has passed its check. Its default: " +
                    log.fault_of(use.task, to_json(summarize(use.task).default_schedule), setting));
    }
    const PlanEntry& entry = *found;
    if (entry.source != "tuned") untuned.push_back(use.task);
    ++(entry.source == "tuned"         ? chosen.tuned
       : entry.source == "transferred" ? chosen.transferred
                                       : chosen.untuned);
    chosen.plan.schedules[use.task] = entry;
  }
  chosen.stale = std::ssize(log.stale_tasks(untuned, setting));
  if (chosen.job.empty() && (!untuned.empty() || chosen.lacks_precisions))
    std::ranges::copy(notes_on_other_jobs(log, model, setting), std::back_inserter(chosen.notes));
  return chosen;
}

void add_variant(ChosenPlan& total, const ChosenPlan& variant, const std::string& target) {
  total.job.clear();
  total.tuned += variant.tuned;
  total.transferred += variant.transferred;
  total.untuned += variant.untuned;
  total.stale += variant.stale;
  for (const std::string& note : variant.notes)
    total.notes.push_back(std::string(target).append(": ").append(note));
}

void require_tuned(const ChosenPlan& chosen) {
  const int64_t missing = chosen.untuned + chosen.transferred;
  if (missing == 0 && !chosen.lacks_precisions) return;
  std::string message = chosen.lacks_precisions
                            ? "the precisions are not tuned, and --strict needs them"
                            : std::to_string(missing) + " of " + std::to_string(missing + chosen.tuned) +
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
