#include <fmt/format.h>

#include <list>

#include "cli/commands/commands.h"
#include "cli/model_request.h"
#include "cli/output.h"
#include "cli/output_folder.h"
#include "compiler/import/import_model.h"
#include "rpc_server/planning/plans.h"
#include "support/error.h"
#include "support/text.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  LogFlags log;
  std::string output;
  std::string name;
  std::string job;
  std::string samples;
  bool strict = false;
  bool json = false;
};

ChosenPlan build_here(const Flags& flags, const std::string& name, const OutputFolder& output) {
  const db::Log log = flags.log.open_for_reading();
  const std::vector<db::Setting> settings =
      choose_variants(flags.model.variants(), flags.job, [&](const Wishes& wishes) {
        return flags.job.empty() ? choose_local_setting(wishes, log.devices())
                                 : setting_of_job(log, flags.job, wishes);
      });
  const ModelIdentity model{hash_model(flags.model.path), canonical_json(flags.model.options)};
  std::list<Compilation> compilations;
  std::vector<Compilation::Variant> variants;
  ChosenPlan total;
  for (const db::Setting& setting : settings) {
    const LoggedPlan logged = find_logged_plan(log, model, setting, flags.job);
    const Compilation& compilation = compilations.emplace_back(flags.model.path, flags.model.options,
                                                               machine_of(setting), recipe_of(logged.layers));
    const ChosenPlan chosen =
        choose_plan(log, compilation.regions(), std::bind_front(&Compilation::task, &compilation), logged);
    if (flags.strict) require_tuned(chosen);
    if (variants.empty()) {
      total = chosen;
    } else {
      add_variant(total, chosen, setting.target);
    }
    variants.push_back({&compilation, chosen.plan, {name, model.hash, setting.device}});
  }
  output.install([&](const std::filesystem::path& folder) { Compilation::write_library(variants, folder); });
  return total;
}

ChosenPlan build_on_server(const Flags& flags, const std::string& name, const OutputFolder& output) {
  Client client(flags.log.server.endpoint());
  v1::BuildRequest request = upload_for_build(client, flags.model, flags.model.variants(), name);
  request.set_job(flags.job);
  request.set_strict(flags.strict);
  v1::BuildSummary summary;
  output.install([&](const std::filesystem::path& folder) {
    summary = client.build(request, folder);
    if (summary.others() != request.others_size())
      throw failure("the server's hone is too old to build one library for several processors; upgrade it");
  });
  return {{},
          summary.job(),
          summary.tuned(),
          summary.transferred(),
          summary.untuned(),
          summary.stale(),
          {summary.notes().begin(), summary.notes().end()}};
}

void build(Flags& flags) {
  // With several variants, --job is rejected later.
  if (!flags.job.empty() && flags.model.variants().size() == 1) {
    flags.job = flags.log.job_id(flags.job);
    const std::string own = take_flags_of_job(flags.model, flags.log, flags.job);
    if (flags.name.empty()) flags.name = own;
  }
  const std::string name = library_name(flags.name, flags.model.path);
  const OutputFolder output(flags.output, name);
  const ChosenPlan built = (flags.log.is_remote() ? build_on_server : build_here)(flags, name, output);
  for (const std::string& note : built.notes) print_note(note);
  std::string summary = fmt::format("{}: {} tuned, {} not tuned", printable(flags.output),
                                    counted(built.tuned, "task"), built.untuned + built.transferred);
  if (built.transferred > 0)
    summary += fmt::format(" ({} of them with a similar task's schedule)", built.transferred);
  if (built.stale > 0) summary += fmt::format(" ({} of them tuned by another version of hone)", built.stale);
  if (!built.job.empty()) summary += ", as job " + built.job + " planned";
  if (!flags.json) return print_line(summary);
  print_note(summary);
  print_json(Record{{"tuned", built.tuned},
                    {"transferred", built.transferred},
                    {"default", built.untuned},
                    {"stale", built.stale},
                    {"job", or_null(built.job)}});
}

}  // namespace

void add_build(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("build", "Build a library from the log, with defaults where it has nothing",
                          "hone build resnet50.onnx -o out");
  flags->model.add_to(command);
  command.add({"-o,--output", "DIR", "Where the library goes", true}, flags->output);
  command.add({"--name", "NAME", "The library's name and symbol prefix (default: from the file's)"},
              flags->name);
  command.add({"--job", "ID", "Use this job's plan, flags and name, not the newest plan"}, flags->job);
  command.add({"--calibration", "SAMPLES.npz",
               "Not read: a plan holds its scales. So the flags of `hone tune` can be kept"},
              flags->samples);
  command.add_flag("--strict", "Fail if any task is not tuned", flags->strict);
  flags->log.add_to(command);
  command.add_json_flag(flags->json);
  command.on_run([flags] { build(*flags); });
}

}  // namespace hone::cli
