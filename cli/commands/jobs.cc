#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/job_display.h"
#include "cli/output_folder.h"
#include "cli/table_flags.h"
#include "rpc_server/client/client.h"
#include "rpc_server/jobs/job.h"
#include "support/error.h"

namespace hone::cli {
namespace {

struct Flags {
  LogFlags log;
  std::string id;
  std::string output;
  TableFlags format;
};

std::vector<v1::JobStatus> all_jobs(const LogFlags& log) {
  if (log.is_remote()) return Client(log.server.endpoint()).jobs();
  std::vector<v1::JobStatus> jobs;
  for (const db::Job& job : log.open_for_reading().jobs()) describe_job(job, jobs.emplace_back());
  return jobs;
}

Endpoint server_of(const Flags& flags, const std::string& otherwise) {
  if (!flags.log.is_remote()) throw bad_input("this needs --server; " + otherwise);
  return flags.log.server.endpoint();
}

void list(const Flags& flags) {
  Table table{
      {"id", "state", "trials", "model", "device", "user", "priority", "started_at", "activity", "error"},
      {}};
  for (const v1::JobStatus& job : all_jobs(flags.log)) {
    table.rows.push_back({job.id(), job.state(), job.trials(), job.model(), or_null(job.device()),
                          or_null(job.user()), int64_t{job.priority()}, job.started_at(),
                          or_null(has_ended(job) ? "" : job.activity()), or_null(job.error())});
  }
  flags.format.print(table);
}

void watch(const Flags& flags) {
  v1::JobStatus status;
  if (!flags.log.is_remote()) describe_job(flags.log.open_for_reading().require_job(flags.id), status);
  if (!has_ended(status)) {
    JobDisplay display;
    status = Client(server_of(flags, "a local job shows its progress where it runs"))
                 .watch(flags.id, [&](const v1::JobStatus& now) { display.show(now); });
  }
  require_done(status);
  const db::Query query = flags.log.open_for_queries();
  if (flags.format.json) return print_json(result_of(status, query));
  print_result(status, query);
}

void cancel(const Flags& flags) {
  Client client(server_of(flags, "Ctrl-C stops a local job"));
  client.cancel(flags.id);
  const std::string state = client.job(flags.id).state();
  if (flags.format.json) return print_json(Record{{"job", flags.id}, {"state", state}});
  print_line("job " + flags.id + " is " + state);
}

void forget(const Flags& flags) {
  if (flags.log.is_remote()) {
    Client(flags.log.server.endpoint()).forget(flags.id);
  } else {
    flags.log.open_for_reading().require_job(flags.id);  // So that a missing log is not created.
    db::Log::open(flags.log.file()).forget_job(flags.id);
  }
  if (flags.format.json) return print_json(Record{{"job", flags.id}});
  print_line("the plan and the winners of job " + flags.id + " are removed");
}

void fetch(const Flags& flags) {
  Client client(
      server_of(flags, "`hone build MODEL --job " + flags.id + "` makes a local job's library again"));
  OutputFolder(flags.output, client.job(flags.id).name()).install([&](const std::filesystem::path& folder) {
    client.fetch(flags.id, folder);
  });
  if (flags.format.json) return print_json(Record{{"job", flags.id}, {"library", flags.output}});
  print_line("library  " + flags.output);
}

}  // namespace

void add_jobs(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command jobs = program.add_command(
      "jobs", "List, watch and cancel jobs, fetch their libraries and remove their plans", "hone jobs list");
  const auto add = [&](const std::string& name, const char* summary, const char* arguments,
                       void (*action)(const Flags&)) {
    Command command =
        jobs.add_command(name, summary, "hone jobs " + name + arguments + " --server 127.0.0.1:7070");
    if (action != list) command.add({"ID", "JOB", "As `hone jobs list` shows it", true}, flags->id);
    if (action == fetch) command.add({"-o,--output", "DIR", "Where the library goes", true}, flags->output);
    flags->log.add_to(command);
    if (action == list) flags->format.add_to(command);
    if (action != list) command.add_json_flag(flags->format.json);
    command.on_run([flags, action] { action(*flags); });
  };
  add("list", "List the jobs, oldest first", "", list);
  add("watch", "Follow a job to its end", " ID", watch);
  add("cancel", "Stop a job, and keep its trials", " ID", cancel);
  add("forget", "Remove an ended job's plan and winners, and keep its trials", " ID", forget);
  add("fetch", "Get a finished job's library", " ID -o out", fetch);
}

}  // namespace hone::cli
