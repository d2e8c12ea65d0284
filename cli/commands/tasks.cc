#include <algorithm>
#include <cmath>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/table_flags.h"
#include "compiler/import/import_model.h"
#include "compiler/library/compilation.h"
#include "compiler/schedules/space/knobs.h"
#include "db/questions.h"
#include "db/summaries.h"
#include "support/error.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  LogFlags log;
  bool untuned = false;
  bool regions = false;
  TableFlags format;
};

Cell mark(const Flags& flags, bool holds) {
  return flags.format.is_for_programs() ? Cell(JsonText{holds ? "true" : "false"})
                                        : Cell(holds ? "yes" : "no");
}

// One row for each cover that the newest plan chose or rejected. A region with none logged shows its default.
Table table_of_regions(const Flags& flags, const Compilation& compilation, const db::Setting& setting) {
  const db::Query query = flags.log.open_for_queries();
  const std::vector<db::PlanCover> logged = db::covers_of(
      query,
      db::planning_job(query, hash_model(flags.model.path), canonical_json(flags.model.options), setting));
  const bool for_programs = flags.format.is_for_programs();
  const auto cost = [&](std::optional<double> value) { return value ? Cell(std::round(*value)) : Cell(); };
  Table table{
      {"region", "count", "cover", "chosen", "default", "cost", "cost_in_model", "parts", "alternatives"},
      {}};
  for (const Region& region : compilation.regions()) {
    if (!region.has_choice()) continue;
    Record alternatives;
    std::string offered;
    for (const Alternative& it : region.alternatives) {
      alternatives.emplace_back(it.name, to_json(std::vector<Cell>(it.tasks.begin(), it.tasks.end())));
      if (alternatives.size() > region.readers.size() + 1) offered += (offered.empty() ? "" : " ") + it.name;
    }
    std::vector<db::PlanCover> covers;
    std::ranges::copy_if(logged, std::back_inserter(covers),
                         [&](const auto& it) { return it.region == region.key; });
    if (covers.empty())
      covers.push_back(
          {.cover = to_string(region, region.default_cover), .is_chosen = true, .is_default = true});
    for (const db::PlanCover& cover : covers) {
      const bool is_first = &cover == covers.data();
      table.rows.push_back({region.key, region.count, cover.cover, mark(flags, cover.is_chosen),
                            mark(flags, cover.is_default), cost(cover.cost), cost(cover.cost_in_model),
                            for_programs || is_first ? Cell(region.shape) : Cell(),
                            for_programs ? Cell(to_json(alternatives))
                            : is_first   ? Cell(offered)
                                         : Cell()});
    }
  }
  return table;
}

// The algorithms that the task can choose from, each with its own default schedule.
Cell algorithms_of(const TaskSummary& task) {
  Record algorithms;
  for (const auto& [knob, values] : task.space.knobs()) {
    if (knob != kAlgorithm.name) continue;
    for (const KnobValue& value : values)
      algorithms.emplace_back(std::get<std::string>(value),
                              JsonText{hone::to_json(task.space.adapt({{knob, value}}))});
  }
  return to_json(algorithms);
}

void list_tasks(const Flags& flags) {
  if (flags.regions && flags.untuned) throw bad_input("--untuned goes with the tasks, not with --regions");
  const db::Setting setting = setting_for(flags.model, flags.log);
  const Compilation compilation(flags.model.path, flags.model.options, machine_of(setting),
                                recipe_for(flags.model, flags.log, setting));
  if (flags.regions) return flags.format.print(table_of_regions(flags, compilation, setting));
  const std::set<std::string> tuned = db::tuned_tasks(flags.log.open_for_queries(), setting);
  Table table{{"key", "kind", "shape", "layout", "count", "flop", "tuned", "schedules", "knobs"}, {}};
  if (flags.format.is_for_programs())
    table.columns.insert(table.columns.end(), {"default", "nodes", "algorithms"});
  for (const TaskSummary& task : compilation.tasks()) {
    const bool is_tuned = tuned.contains(task.key);
    if (is_tuned && flags.untuned) continue;
    const auto schedules = static_cast<int64_t>(std::min(task.space.size(), 1e18));
    std::string knobs;
    for (const auto& knob : task.space.knobs()) knobs += (knobs.empty() ? "" : " ") + knob.first;
    std::vector<Cell>& row =
        table.rows.emplace_back(std::vector<Cell>{task.key, task.kind, task.shape, task.layout, task.count,
                                                  task.flop, mark(flags, is_tuned), schedules, knobs});
    if (!flags.format.is_for_programs()) continue;
    row.back() = JsonText{hone::to_json(task.space.knobs())};
    row.insert(row.end(),
               {JsonText{hone::to_json(task.default_schedule)},
                to_json(std::vector<Cell>(task.nodes.begin(), task.nodes.end())), algorithms_of(task)});
  }
  flags.format.print(table);
}

}  // namespace

void add_tasks(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("tasks", "List a model's tunable tasks and their spaces",
                                        "hone tasks resnet50.onnx");
  flags->model.add_to(command);
  command.add_flag("--untuned", "Only those that have no best schedule in the log", flags->untuned);
  command.add_flag("--regions",
                   "List the regions that have alternatives, with what was chosen and what it beat",
                   flags->regions);
  flags->log.add_to(command);
  flags->format.add_to(command);
  command.on_run([flags] { list_tasks(*flags); });
}

}  // namespace hone::cli
