#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/job_display.h"
#include "cli/output_folder.h"
#include "cli/quantities.h"
#include "cli/table_flags.h"
#include "rpc_server/client/client.h"
#include "rpc_server/jobs/job.h"
#include "support/error.h"

namespace hone::cli {
namespace {

// An empty field matches every job.
struct JobFilter {
  std::vector<std::string> states;
  std::string user;
  std::string label;
  std::string model;
  std::string device;
  std::string since;
  std::string until;
  std::optional<int64_t> limit;
};

struct Flags {
  LogFlags log;
  JobFilter filter;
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

std::vector<v1::JobStatus> chosen_jobs(const Flags& flags) {
  const JobFilter& filter = flags.filter;
  for (const std::string& state : filter.states) {
    if (std::ranges::count(db::kJobStates, state, [](db::JobState known) { return name_of(known); }) == 0)
      throw bad_input("--state takes queued, running, done, failed or cancelled, not '" + state + "'");
  }
  const std::string since = filter.since.empty() ? "" : parse_moment(filter.since, "--since", false);
  const std::string until = filter.until.empty() ? "" : parse_moment(filter.until, "--until", true);
  const std::string model = std::filesystem::path(filter.model).filename();
  const auto allows = [](const std::string& wanted, const std::string& own) {
    return wanted.empty() || wanted == own;
  };
  std::vector<v1::JobStatus> jobs = all_jobs(flags.log);
  std::erase_if(jobs, [&](const v1::JobStatus& job) {
    return (!filter.states.empty() && std::ranges::count(filter.states, job.state()) == 0) ||
           !allows(filter.user, job.user()) || !allows(filter.label, job.label()) ||
           !allows(filter.device, job.device()) || !(allows(model, job.model()) || model == job.name()) ||
           job.started_at() < since || (!until.empty() && job.started_at() > until);
  });
  if (filter.limit && std::ssize(jobs) > *filter.limit) jobs.erase(jobs.begin(), jobs.end() - *filter.limit);
  return jobs;
}

void add_filters(Command& command, JobFilter& filter) {
  command.add({"--state", "STATE", "queued, running, done, failed or cancelled; may repeat"}, filter.states);
  command.add({"--user", "NAME", "Its owner"}, filter.user);
  command.add({"--label", "TEXT", "As `hone tune` was given it"}, filter.label);
  command.add({"--model", "NAME", "A model's file or library name"}, filter.model);
  command.add({"--device", "KEY", "A kind of device"}, filter.device);
  command.add({"--since", "WHEN", "Started from a date in UTC such as 2026-01-31, or an age such as 7d"},
              filter.since);
  command.add({"--until", "WHEN", "Likewise"}, filter.until);
  command.add({"--limit", "N", "Only the newest so many"}, filter.limit, 1);
}

void list(const Flags& flags) {
  Table table{{"id", "state", "trials", "model", "device", "user", "priority", "started_at", "finished_at",
               "label", "activity", "error"},
              {}};
  for (const v1::JobStatus& job : chosen_jobs(flags)) {
    table.rows.push_back({job.id(), job.state(), job.trials(), job.model(), or_null(job.device()),
                          or_null(job.user()), int64_t{job.priority()}, job.started_at(),
                          or_null(job.finished_at()), or_null(job.label()),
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
  if (!flags.format.json) print_result(status, query);
  require_no_regression(status, query);
  if (flags.format.json) print_json(result_of(status, query));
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
    if (action != list)
      command.add({"ID", "JOB", "As `hone jobs list` shows it, or the start of that", true}, flags->id);
    if (action == fetch) command.add({"-o,--output", "DIR", "Where the library goes", true}, flags->output);
    flags->log.add_to(command);
    if (action == list) add_filters(command, flags->filter);
    if (action == list) flags->format.add_to(command);
    if (action != list) command.add_json_flag(flags->format.json);
    command.on_run([flags, action] {
      if (action != list) flags->id = flags->log.job_id(flags->id);
      action(*flags);
    });
  };
  add("list", "List the jobs, oldest first", "", list);
  add("watch", "Follow a job to its end", " ID", watch);
  add("cancel", "Stop a job, and keep its trials", " ID", cancel);
  add("forget", "Remove an ended job's plan and winners, and keep its trials", " ID", forget);
  add("fetch", "Get a finished job's library", " ID -o out", fetch);
}

}  // namespace hone::cli
