#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "compiler/graph/dot.h"
#include "compiler/import/import_model.h"
#include "rpc_server/planning/plans.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  LogFlags log;
  std::string stage = "optimized";
  std::string task;
  bool dot = false;
  bool json = false;
};

// A graph in its stored precision needs only a target, so no device is looked up unless one is named.
Graph optimized_graph(const Flags& flags) {
  const ModelFlags& model = flags.model;
  if (model.options.precision == "fp32" && model.options.max_error.empty() && model.wishes().device.empty())
    return load_graph(model.path, model.options,
                      parse_target(model.target().empty() ? "host" : model.target()));
  const db::Setting setting = setting_for(model, flags.log);
  return load_graph(model.path, model.options, parse_target(setting.target),
                    recipe_for(model, flags.log, setting));
}

std::string show_graph(const Flags& flags) {
  if (!flags.task.empty())
    throw bad_input("--task goes with --stage loops, llvm or asm: a graph has no tasks yet");
  const Graph graph = flags.stage == "optimized" ? optimized_graph(flags)
                                                 : import_model(flags.model.path, flags.model.options);
  return flags.dot ? to_dot(graph) : to_string(graph);
}

// Lists the kernels with the schedules that `hone build` would use.
std::string show_kernels(const Flags& flags, Listing listing) {
  if (flags.dot) throw bad_input("--dot draws a graph, so it goes with --stage imported or optimized");
  if (flags.log.is_remote()) throw bad_input("`hone show` reads schedules from --db, not from a server");
  const db::Setting setting = setting_for(flags.model, flags.log);
  const Compilation compilation(flags.model.path, flags.model.options, machine_of(setting),
                                recipe_for(flags.model, flags.log, setting));
  const ModelIdentity model{hash_model(flags.model.path), canonical_json(flags.model.options)};
  const db::Log log = flags.log.open_for_reading();
  return compilation.list(
      choose_plan(log, compilation.regions(), std::bind_front(&Compilation::task, &compilation),
                  find_logged_plan(log, model, setting, ""))
          .plan,
      listing, flags.task);
}

void show(const Flags& flags) {
  const std::map<std::string, Listing> listings{
      {"loops", Listing::loops}, {"llvm", Listing::llvm_ir}, {"asm", Listing::assembly}};
  if (!listings.contains(flags.stage) && flags.stage != "imported" && flags.stage != "optimized") {
    throw bad_input("--stage takes imported, optimized, loops, llvm or asm, not '" + flags.stage + "'");
  }
  std::string text =
      listings.contains(flags.stage) ? show_kernels(flags, listings.at(flags.stage)) : show_graph(flags);
  if (flags.json) return print_json(Record{{"stage", flags.stage}, {"text", text}});
  std::ranges::replace(text, '\t', ' ');
  if (text.ends_with('\n')) text.pop_back();
  for (const std::string& line : split(text, "\n")) print_line(line);
}

}  // namespace

void add_show(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command = program.add_command("show", "Print a model at one stage of compiling",
                                        "hone show resnet50.onnx --stage optimized");
  flags->model.add_to(command);
  command.add({"--stage", "STAGE", "imported, optimized, loops, llvm or asm (default: optimized)"},
              flags->stage);
  command.add({"--task", "KEY", "Only this task: its key in `hone tasks`, or the start of it"}, flags->task);
  command.add_flag("--dot", "Draw the graph, for Graphviz", flags->dot);
  flags->log.add_to(command);
  command.add_json_flag(flags->json);
  command.on_run([flags] { show(*flags); });
}

}  // namespace hone::cli
