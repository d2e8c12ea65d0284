#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/table_flags.h"
#include "compiler/library/compilation.h"
#include "db/questions.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  LogFlags log;
  bool untuned = false;
  TableFlags format;
};

void list_tasks(const Flags& flags) {
  const db::Setting setting = setting_for(flags.model, flags.log);
  const Compilation compilation(flags.model.path, flags.model.options, machine_of(setting));
  const std::set<std::string> tuned = db::tuned_tasks(flags.log.open_for_queries(), setting);
  Table table{{"key", "kind", "shape", "layout", "count", "flop", "tuned", "schedules", "knobs"}, {}};
  if (flags.format.is_for_programs()) table.columns.insert(table.columns.end(), {"default", "nodes"});
  for (const TaskSummary& task : compilation.tasks()) {
    const bool is_tuned = tuned.contains(task.key);
    if (is_tuned && flags.untuned) continue;
    const Cell mark = flags.format.is_for_programs() ? Cell(JsonText{is_tuned ? "true" : "false"})
                                                     : Cell(is_tuned ? "yes" : "no");
    const auto schedules = static_cast<int64_t>(std::min(task.space.size(), 1e18));
    std::string knobs;
    for (const auto& knob : task.space.knobs()) knobs += (knobs.empty() ? "" : " ") + knob.first;
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
        task.key, task.kind, task.shape, task.layout, task.count, task.flop, mark, schedules, knobs});
    if (!flags.format.is_for_programs()) continue;
    row.back() = JsonText{hone::to_json(task.space.knobs())};
    row.insert(row.end(), {JsonText{hone::to_json(task.default_schedule)},
                           to_json(std::vector<Cell>(task.nodes.begin(), task.nodes.end()))});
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
  flags->log.add_to(command);
  flags->format.add_to(command);
  command.on_run([flags] { list_tasks(*flags); });
}

}  // namespace hone::cli
