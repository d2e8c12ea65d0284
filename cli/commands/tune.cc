#include <set>

#include "cli/commands/commands.h"
#include "cli/interruption.h"
#include "cli/job_display.h"
#include "cli/local_farm.h"
#include "cli/logging.h"
#include "cli/model_request.h"
#include "cli/output_folder.h"
#include "cli/quantities.h"
#include "support/error.h"
#include "support/host.h"
#include "support/sleep.h"

namespace hone::cli {
namespace {

struct Flags {
  ModelFlags model;
  LogFlags log;
  std::string output;
  std::string name;
  std::string time;
  std::string wait;
  std::string samples;
  std::string label;
  std::string max_regression;
  std::optional<int64_t> trials;
  std::optional<int64_t> seed;
  std::optional<int64_t> priority;
  bool detach = false;
  bool json = false;
};

// A job to submit. There is one for each --device.
struct Submission {
  std::string device;
  std::filesystem::path path;
  std::optional<OutputFolder> folder;
  std::string job;
};

v1::JobRequest make_request(const Flags& flags) {
  if (flags.detach && !flags.log.is_remote())
    throw bad_input("--detach needs --server: a local job ends with its command");
  if (flags.detach && !flags.output.empty())
    throw bad_input("--detach takes no -o; `hone jobs fetch ID -o DIR` gets the library later");
  v1::JobRequest request;
  if (!flags.time.empty()) request.set_seconds(parse_duration(flags.time, "--time"));
  if (!flags.wait.empty()) request.set_wait_seconds(parse_duration(flags.wait, "--wait"));
  request.set_trials(flags.trials.value_or(0));
  request.set_seed(flags.seed.value_or(0));
  request.set_priority(static_cast<int32_t>(flags.priority.value_or(0)));
  request.set_user(user_name());
  request.set_label(flags.label);
  if (!flags.max_regression.empty())
    request.set_max_regression(parse_percentage(flags.max_regression, "--max-regression"));
  if (flags.model.options.max_error.empty() != flags.samples.empty())
    throw bad_input("--max-error and --calibration go together: the error is measured on those samples");
  const std::string target = flags.model.target();
  *request.mutable_model() = request_for(flags.model, flags.name);
  request.mutable_model()->set_target(target);
  if (!flags.samples.empty())
    *request.mutable_calibration() =
        describe_file(flags.samples, std::filesystem::path(flags.samples).filename());
  return request;
}

std::vector<Submission> plan_submissions(const Flags& flags, const std::string& name) {
  const std::vector<std::string>& keys = flags.model.devices;
  if (std::set(keys.begin(), keys.end()).size() < keys.size()) throw bad_input("--device names a key twice");
  std::vector<Submission> all;
  for (const std::string& key : keys.empty() ? std::vector<std::string>(1) : keys) {
    Submission& one =
        all.emplace_back(Submission{key, keys.size() > 1 ? std::filesystem::path(flags.output) / key
                                                         : std::filesystem::path(flags.output)});
    if (!flags.output.empty()) one.folder.emplace(one.path, name);
  }
  return all;
}

Record follow(Client& client, const Submission& submission, const Flags& flags) {
  if (flags.detach) {
    if (!flags.json) print_line(submission.job);
    return {{"job", submission.job}};
  }
  JobDisplay display;
  const v1::JobStatus status =
      client.watch(submission.job, [&](const v1::JobStatus& now) { display.show(now); });
  require_done(status);
  if (submission.folder)
    submission.folder->install(
        [&](const std::filesystem::path& folder) { client.fetch(submission.job, folder); });
  const db::Query query = [&](const std::string& sql) { return client.query(sql); };
  if (!flags.json) {
    print_result(status, query);
    print_line(submission.folder ? "library  " + submission.path.string()
                                 : "`hone build` with the same flags and -o DIR writes the library");
  }
  require_no_regression(status, query);
  return result_of(status, query);
}

void cancel_all(Client& client, const std::vector<Submission>& submissions) {
  for (const Submission& submission : submissions) {
    try {
      if (!submission.job.empty()) client.cancel(submission.job);
    } catch (const Error& error) {
      // Bad input here is expected: the server does not know a job whose submission it refused.
      if (error.fault() != Fault::bad_input)
        print_note("job " + submission.job + " may still run: " + error.what());
    }
  }
}

// Follows every job before throwing, so that one device's failure does not lose the others' libraries.
std::vector<Cell> follow_all(Client& client, const std::vector<Submission>& submissions, const Flags& flags) {
  std::vector<Cell> results;
  std::optional<Error> first_error;
  for (const Submission& submission : submissions) {
    try {
      results.emplace_back(to_json(follow(client, submission, flags)));
    } catch (const Error& error) {
      if (error.fault() == Fault::interrupted) throw;
      if (first_error) print_note(error.what());
      first_error = first_error.value_or(error);
    }
  }
  if (first_error) throw Error(*first_error);
  return results;
}

// The target that a local job must emulate, if any.
std::string emulation_for(const ModelFlags& model) {
  std::string name = model.target();
  for (const std::string& key : model.devices)
    name = key.starts_with(kEmulatedKey) ? key.substr(kEmulatedKey.size()) : "";
  if (name.empty()) return "";
  const Target target = parse_target(name);
  if (target.architecture == Architecture::x86_64 || runs_on(target, parse_target("host"))) return "";
  return target.name;
}

bool wants_gpu(const ModelFlags& model) {
  return (!model.target().empty() && parse_target(model.target()).is_gpu()) ||
         (!model.devices.empty() && model.devices[0].starts_with(kGpuKey));
}

std::string start_local_farm(std::optional<LocalFarm>& farm, const Flags& flags) {
  if (flags.model.devices.size() > 1)
    throw bad_input("several --device need --server: a local job has one agent");
  if (wants_gpu(flags.model))
    return farm.emplace(flags.log.file(), std::vector<std::string>{"--gpu", "0"}).address();
  const std::string emulated = emulation_for(flags.model);
  farm.emplace(flags.log.file(), emulated.empty()
                                     ? std::vector<std::string>()
                                     : std::vector<std::string>{"--emulate", "--target", emulated});
  if (!emulated.empty()) {
    print_note("this machine is no " + emulated +
               ", so it is emulated: the costs are counts, which know nothing of caches or stalls" +
               (flags.model.threads ? "" : ". The library is for one thread, unless --threads says more"));
  }
  return farm->address();
}

void tune(const Flags& flags) {
  const double start = steady_seconds();
  v1::JobRequest request = make_request(flags);
  const double hashing_seconds = steady_seconds() - start;
  std::vector<Submission> submissions = plan_submissions(flags, request.model().name());
  const std::stop_token stop = wind_down_on_interruption();
  start_logging("warning");
  std::optional<LocalFarm> farm;
  Client client(flags.log.is_remote() ? flags.log.server.endpoint() : Endpoint{start_local_farm(farm, flags)},
                stop);

  std::vector<Cell> results;
  bool all_submitted = false;
  try {
    const double before = steady_seconds();
    client.upload(request.model(), std::filesystem::path(flags.model.path).parent_path());
    if (request.has_calibration()) {
      v1::ModelRequest samples;
      *samples.add_files() = request.calibration();
      client.upload(samples, std::filesystem::path(flags.samples).parent_path());
    }
    // Reading and sending a large model takes seconds, which are part of --time. A time of 0 has no limit.
    if (request.seconds() > 0)
      request.set_seconds(std::max(request.seconds() - hashing_seconds - (steady_seconds() - before), 1e-3));
    for (Submission& submission : submissions) {
      request.mutable_model()->set_device(submission.device);
      request.set_id(submission.job = db::new_id());
      client.submit(request);
      if (flags.log.is_remote() && !flags.detach)
        print_note("job " + submission.job +
                   " runs on the server; Ctrl-C cancels it, and a hang-up does not");
    }
    all_submitted = true;
    results = follow_all(client, submissions, flags);
  } catch (const Error& error) {
    if (all_submitted && error.fault() != Fault::interrupted) throw;
    if (all_submitted && flags.log.is_remote() && !was_ctrl_c())
      throw Error(Fault::interrupted, "interrupted; the job runs on, and `hone jobs list` shows it");
    cancel_all(client, submissions);
    if (!all_submitted) throw;
    throw Error(Fault::interrupted,
                "interrupted; the trials so far are in the log, and the same command carries on");
  }
  if (flags.json) print_json(results.size() == 1 ? to_json(results[0]) : to_json(results));
}

}  // namespace

void add_tune(Command& program) {
  const auto flags = std::make_shared<Flags>();
  Command command =
      program.add_command("tune", "Search for a model's fastest schedules, and build its library",
                          "hone tune resnet50.onnx --time 3m -o out");
  flags->model.add_to(command);
  command.add({"-o,--output", "DIR", "Where the library goes"}, flags->output);
  command.add({"--name", "NAME", "The library's name and symbol prefix (default: from the file's)"},
              flags->name);
  command.add({"--time", "5m", "How long to take (default: until it converges, at most 10m)"}, flags->time);
  command.add({"--trials", "N", "How many new schedules to measure at most"}, flags->trials, 1);
  command.add({"--calibration", "SAMPLES.npz", kCalibrationHelp}, flags->samples);
  command.add({"--seed", "N", "For the search's random choices"}, flags->seed, 0);
  command.add({"--label", "TEXT", "Your own words for the job, such as a commit"}, flags->label);
  command.add(
      {"--max-regression", "5%", "Exit 1 if the model is so much slower than in its last job on this device"},
      flags->max_regression);
  flags->log.add_to(command);
  command.add_flag("--detach", "Leave the job to the server, and print its id", flags->detach);
  command.add({"--wait", "1h", "How long to wait for a device to connect"}, flags->wait);
  command.add({"--priority", "N", "Higher takes a server's devices first (default: 0)"}, flags->priority,
              -kHighestPriority, kHighestPriority);
  command.add_json_flag(flags->json);
  command.on_run([flags] { tune(*flags); });
}

}  // namespace hone::cli
