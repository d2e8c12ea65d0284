#include <fstream>

#include "cli/commands/commands.h"
#include "cli/flags.h"
#include "cli/output.h"
#include "cli/output_file.h"
#include "dashboard/pages.h"
#include "rpc_server/client/client.h"
#include "rpc_server/device_messages.h"
#include "rpc_server/jobs/job.h"
#include "support/error.h"
#include "support/files.h"

namespace hone::cli {
namespace {

namespace fs = std::filesystem;

struct Flags {
  LogFlags log;
  std::string output;
  std::vector<std::string> jobs;
  bool json = false;
};

std::string report_of_server(const Flags& flags) {
  Client client(flags.log.server.endpoint());
  return dashboard::report(
      {[&](const std::string& sql) { return client.query(sql); }, [&] { return client.devices(); },
       [&](const std::string& id) { return client.job(id); }},
      flags.jobs);
}

std::string report_of_file(const Flags& flags) {
  const db::Log log = db::Log::open_read_only(flags.log.file());
  const auto devices = [&] {
    std::vector<v1::DeviceStatus> statuses;
    for (const db::Device& device : log.devices()) statuses.push_back(offline_status(device));
    return statuses;
  };
  const auto job = [&](const std::string& id) {
    v1::JobStatus status;
    describe_job(log.require_job(id), status);
    return status;
  };
  return dashboard::report({[&](const std::string& sql) { return log.query(sql); }, devices, job},
                           flags.jobs);
}

void report(Flags& flags) {
  const OutputFile output(flags.output);
  flags.jobs = flags.log.job_ids(flags.jobs);
  if (output.has_contents()) {
    std::string start(dashboard::kPageStart.size(), '\0');
    std::ifstream(flags.output).read(start.data(), std::ssize(start));
    if (start != dashboard::kPageStart)
      throw bad_input(flags.output + " would be replaced, and is no report; choose another -o");
  }
  output.install([&](const fs::path& file) {
    write_file(file, flags.log.is_remote() ? report_of_server(flags) : report_of_file(flags));
  });
  if (flags.json) return print_json(Record{{"file", flags.output}});
  print_line("report  " + flags.output);
}

}  // namespace

void add_report(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("report", "Write the dashboard as one HTML file", "hone report -o report.html");
  command.add({"-o,--output", "FILE.html", "Where it goes", true}, flags->output);
  command.add({"--job", "ID", "Only this job; may repeat (default: all, and the newest ten in full)"},
              flags->jobs);
  flags->log.add_to(command);
  command.add_json_flag(flags->json);
  command.on_run([flags] { report(*flags); });
}

}  // namespace hone::cli
