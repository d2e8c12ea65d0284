#include "rpc_server/workers.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <future>

#include "proto/worker.pb.h"
#include "rpc_server/worker.h"
#include "support/error.h"
#include "support/host.h"
#include "support/machine_lock.h"
#include "support/subprocess.h"

namespace hone {
namespace {

using namespace std::chrono_literals;

constexpr auto kCandidateLimit = 1min;
constexpr auto kModelLimit = 30min;

// A batch has no work for more.
constexpr int64_t kMostWorkers = 8;

// Each worker holds the model, and about three times that while it imports it.
constexpr int64_t kModelBytesInAllWorkers = int64_t{400} << 20;

int64_t workers_for(const StagedModel& model) {
  int64_t bytes = 1;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(model.folder.path())) {
    if (entry.is_regular_file()) bytes += static_cast<int64_t>(entry.file_size());
  }
  return std::min(
      {int64_t{usable_cores()}, kMostWorkers, std::max<int64_t>(kModelBytesInAllWorkers / bytes, 2)});
}

TaskSummary summary_of(const worker::Task& task) {
  return {task.key(),
          task.kind(),
          task.shape(),
          task.layout(),
          {task.nodes().begin(), task.nodes().end()},
          task.count(),
          task.weight(),
          task.flop(),
          task.size(),
          parse_space(task.space()),
          parse_schedule(task.default_schedule()),
          parse_traits(task.traits()),
          task.least_flop()};
}

}  // namespace

class Workers::Worker {
 public:
  Worker(std::vector<std::string> command, std::filesystem::path folder, worker::Request load,
         std::stop_token stop)
      : command_(std::move(command)),
        folder_(std::move(folder)),
        load_(std::move(load)),
        stop_(std::move(stop)) {}

  // It starts in the model's folder, so that its messages name the files as the user does.
  worker::Reply start(bool describe) {
    process_ = std::make_unique<Subprocess>(
        command_, SpawnOptions{.folder = folder_, .capture_errors = true, .own_group = true});
    load_.mutable_load()->set_describe(describe);
    return exchange(load_, after(kModelLimit));
  }

  worker::Reply ask(const worker::Request& request, std::chrono::seconds limit) {
    // A worker may be killed for the machine's memory, through no fault of this request.
    for (bool last = false;; last = true) {
      try {
        if (!process_) start(false);
        return exchange(request, after(limit));
      } catch (const Error&) {
        if (last || process_ || stop_.stop_requested()) throw;
      }
    }
  }

 private:
  Transfer read(size_t count, std::string& bytes, Deadline deadline) {
    Transfer transfer = Transfer::timed_out;
    while (transfer == Transfer::timed_out && after(0s) < deadline && !stop_.stop_requested())
      transfer = process_->read(count, bytes, after(100ms));
    return transfer;
  }

  worker::Reply exchange(const worker::Request& request, Deadline deadline) {
    std::string bytes;
    uint32_t length = 0;
    Transfer transfer = process_->write(frame(request), deadline);
    if (transfer == Transfer::done) transfer = read(sizeof(length), bytes, deadline);
    if (transfer == Transfer::done) {
      std::memcpy(&length, bytes.data(), sizeof(length));
      transfer = read(length, bytes, deadline);
    }
    worker::Reply reply;
    if (transfer != Transfer::done || !reply.ParseFromString(bytes)) throw bury(transfer);
    if (reply.fault() != 0) throw Error(static_cast<Fault>(reply.fault()), reply.error());
    return reply;
  }

  Error bury(Transfer transfer) {
    const std::unique_ptr<Subprocess> process = std::move(process_);
    if (stop_.stop_requested()) return {Fault::interrupted, "interrupted"};
    if (transfer == Transfer::timed_out) return failure("the compiler did not end in time");
    process->wait_until(after(1s));
    const std::string ending = to_string(process->kill());
    const std::string errors = process->errors();
    return failure("the compiler " + ending +
                   (errors.empty() ? "" : ": " + errors.substr(0, errors.find('\n'))));
  }

  std::vector<std::string> command_;
  std::filesystem::path folder_;
  worker::Request load_;
  std::stop_token stop_;
  std::unique_ptr<Subprocess> process_;
};

Workers::Workers(const std::vector<std::string>& command, StagedModel model, const std::string& options,
                 const db::Setting& setting, const std::stop_token& stop)
    : model_(std::move(model)), stop_(stop) {
  worker::Request request;
  worker::Load& load = *request.mutable_load();
  load.set_model(model_.file);
  load.set_options(options);
  load.set_target(setting.target);
  load.set_threads(static_cast<int32_t>(setting.threads));
  workers_.resize(workers_for(model_));
  for (auto& worker : workers_)
    worker = std::make_unique<Worker>(command, model_.folder.path(), request, stop);

  const MachineLock lock(Activity::compiling, stop_);
  const worker::Reply reply = workers_[0]->start(true);
  model_hash_ = reply.model_hash();
  for (const worker::Task& task : reply.tasks()) tasks_.push_back(summary_of(task));
}

Workers::~Workers() = default;

std::vector<tuner::Built> Workers::build(const TaskSummary& task, std::span<const Schedule> schedules) {
  const MachineLock lock(Activity::compiling, stop_);
  std::vector<tuner::Built> built(schedules.size());
  std::atomic<size_t> next = 0;
  const auto work = [&](Worker* worker) {
    for (size_t i = next++; i < schedules.size(); i = next++) {
      worker::Request request;
      request.mutable_candidate()->set_task(task.key);
      request.mutable_candidate()->set_schedule(to_json(schedules[i]));
      try {
        built[i].object = worker->ask(request, kCandidateLimit).object();
      } catch (const Error& error) {
        if (error.fault() == Fault::interrupted) throw;
        built[i].error = error.what();
      }
    }
  };
  std::vector<std::future<void>> running(std::min(workers_.size(), schedules.size()));
  for (size_t i = 0; i < running.size(); ++i)
    running[i] = std::async(std::launch::async, work, workers_[i].get());
  for (std::future<void>& each : running) each.get();
  return built;
}

std::string Workers::build_workload(const std::string& task_key) {
  const MachineLock lock(Activity::compiling, stop_);
  worker::Request request;
  request.set_workload(task_key);
  return workers_[0]->ask(request, kModelLimit).object();
}

void Workers::write_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& path,
                            bool only_shared) {
  const MachineLock lock(Activity::compiling, stop_);
  worker::Request request;
  worker::Library& library = *request.mutable_library();
  for (const auto& [task, entry] : plan) {
    worker::Library::Entry& message = (*library.mutable_plan())[task];
    message.set_schedule(to_json(entry.schedule));
    message.set_source(entry.source);
  }
  library.set_name(info.name);
  library.set_model_hash(info.model_hash);
  library.set_device(info.device);
  library.set_path(path);
  library.set_only_shared(only_shared);
  workers_[0]->ask(request, kModelLimit);
}

}  // namespace hone
