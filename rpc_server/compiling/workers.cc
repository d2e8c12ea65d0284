#include "rpc_server/compiling/workers.h"

#include <algorithm>
#include <future>

#include "proto/file_chunks.h"
#include "support/machine_lock.h"
#include "support/sleep.h"

namespace hone {
namespace {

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

Region region_of(const worker::Region& message) {
  Region region{.key = message.key(),
                .shape = message.shape(),
                .readers = {message.readers().begin(), message.readers().end()},
                .default_cover = {message.default_cover().begin(), message.default_cover().end()},
                .count = message.count(),
                .weight = message.weight()};
  for (const worker::Region::Alternative& own : message.alternatives()) {
    Alternative& alternative =
        region.alternatives.emplace_back(Alternative{own.name(), {own.parts().begin(), own.parts().end()}});
    for (const worker::Region::Step& step : own.steps()) {
      alternative.tasks.push_back(step.task());
      alternative.nodes.emplace_back(step.nodes().begin(), step.nodes().end());
    }
  }
  return region;
}

}  // namespace

Workers::Workers(Compilers& compilers, const StagedModel& model, const std::string& options,
                 const db::Setting& setting, std::stop_token stop)
    : compilers_(compilers),
      outputs_(model.folder.path().parent_path()),
      model_{.folder = model.folder.path(), .outputs = outputs_.path()},
      model_bytes_(model.bytes),
      stop_(std::move(stop)) {
  model_.load.set_model(model.file);
  model_.load.set_options(options);
  model_.load.set_target(setting.target);
  model_.load.set_threads(static_cast<int32_t>(setting.threads));

  const double start = steady_seconds();
  const MachineLock lock(Activity::compiling, stop_);
  import_wait_seconds_ = steady_seconds() - start;
  describe_model();
  compilers_.count_models(1);
}

void Workers::describe_model() {
  worker::Reply reply;
  with_worker([&](WorkerProcess& process) { reply = process.describe(); }, stop_);
  tasks_.clear();
  texts_.clear();
  indices_.clear();
  regions_.clear();
  model_hash_ = reply.model_hash();
  size_ = reply.size();
  for (const worker::Task& task : reply.tasks()) {
    indices_[task.key()] = tasks_.size();
    tasks_.push_back(summary_of(task));
    texts_.push_back(task.text());
  }
  for (const worker::Region& region : reply.regions()) regions_.push_back(region_of(region));
}

void Workers::adopt(std::span<const db::PlanLayer> layers) {
  if (layers.empty()) return;
  for (const db::PlanLayer& layer : layers) {
    worker::Layer& message = *model_.load.add_recipe();
    message.set_precision(layer.precision);
    message.set_scales(layer.scales);
  }
  idle_.clear();
  with_machine_lock([this] { describe_model(); }, stop_);
}

worker::StudyReply Workers::study(worker::Study step, const StagedModel& samples) {
  *step.mutable_model() = model_.load;
  step.mutable_model()->clear_recipe();
  step.set_samples(samples.folder.path() / samples.file);
  step.set_samples_name(samples.file);
  worker::Request request;
  *request.mutable_study() = std::move(step);
  if (!studying_) {
    WorkerProcess::Model with_samples = model_;
    with_samples.samples = samples.folder.path();
    studying_ = std::make_unique<WorkerProcess>(compilers_, with_samples, stop_);
  }
  worker::Reply reply;
  with_machine_lock(
      [&] {
        const Compilers::Core core(compilers_, stop_);
        reply = studying_->ask(request, WorkerProcess::kModelLimit);
      },
      stop_);
  // The server reads and removes these files outside the sandbox, so only the file name is taken from the
  // worker.
  for (worker::BuiltLibrary& library : *reply.mutable_study()->mutable_libraries())
    library.set_file(std::filesystem::path(request.study().folder()) /
                     plain_file_name(std::filesystem::path(library.file()).filename()));
  return reply.study();
}

Workers::~Workers() { compilers_.count_models(-1); }

void Workers::with_worker(const std::function<void(WorkerProcess&)>& work, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  returned_.wait(lock, stop, [&] { return busy_ < compilers_.workers_for(model_bytes_); });
  if (stop.stop_requested()) throw interruption();
  if (idle_.empty()) idle_.push_back(std::make_unique<WorkerProcess>(compilers_, model_, stop_));
  // The last idle worker is taken, so those that have already imported the model are moved to the end.
  std::ranges::partition(idle_, [](const auto& idle) { return !idle->has_model(); });
  const auto give_back = [this](WorkerProcess* used) {
    std::unique_ptr<WorkerProcess> owned(used);
    const std::scoped_lock again(mutex_);
    if (--busy_ + std::ssize(idle_) < compilers_.workers_for(model_bytes_)) idle_.push_back(std::move(owned));
    returned_.notify_all();
  };
  const std::unique_ptr<WorkerProcess, decltype(give_back)> process(idle_.back().release(), give_back);
  idle_.pop_back();
  ++busy_;
  lock.unlock();
  const Compilers::Core core(compilers_, stop);
  work(*process);
}

void Workers::with_machine_lock(const std::function<void()>& work, const std::stop_token& stop) {
  std::optional<MachineLock> lock;
  const auto tell = [this](int64_t waiting, int64_t holding) {
    if (watcher_) watcher_(waiting, holding);
  };
  tell(1, 0);
  try {
    lock.emplace(Activity::compiling, stop);
    tell(-1, 1);
    work();
  } catch (...) {
    lock ? tell(0, -1) : tell(-1, 0);
    throw;
  }
  tell(0, -1);
}

worker::Reply Workers::ask_of_model(const worker::Request& request) {
  worker::Reply reply;
  share_out([&](WorkerProcess& process) { reply = process.ask(request, WorkerProcess::kModelLimit); }, 1, {});
  return reply;
}

worker::Candidate Workers::candidate_of(const std::string& task_key) const {
  worker::Candidate candidate;
  candidate.set_task(task_key);
  candidate.set_text(texts_[index_of(task_key)]);
  candidate.set_target(model_.load.target());
  candidate.set_threads(model_.load.threads());
  return candidate;
}

void Workers::share_out(const std::function<void(WorkerProcess&)>& work, int64_t most,
                        const std::stop_token& unwanted) {
  std::stop_source waiting;
  const std::stop_callback with_job(stop_, [&] { waiting.request_stop(); });
  const std::stop_callback with_caller(unwanted, [&] { waiting.request_stop(); });
  const auto unless_unwanted = [&](const std::function<void()>& wait_and_work) {
    try {
      wait_and_work();
    } catch (const Error& error) {
      if (error.fault() != Fault::interrupted || stop_.stop_requested()) throw;
    }
  };
  const auto with_one = [&] { unless_unwanted([&] { with_worker(work, waiting.get_token()); }); };
  const auto with_all = [&] {
    std::unique_lock counting(mutex_);
    const int64_t count = std::min(compilers_.workers_for(model_bytes_) - busy_, most);
    counting.unlock();
    std::vector<std::future<void>> others;
    for (int64_t i = 1; i < count; ++i) others.push_back(std::async(std::launch::async, with_one));
    with_one();
    for (std::future<void>& other : others) other.get();
  };
  unless_unwanted([&] { with_machine_lock(with_all, waiting.get_token()); });
}

std::string Workers::build_workload(const std::string& task_key, double least_noise) {
  worker::Request request;
  request.set_least_noise(least_noise);
  request.set_workload(task_key);
  return ask_of_model(request).object();
}

worker::Library::Variant Workers::variant(const Plan& plan, const LibraryInfo& info) const {
  worker::Library::Variant variant;
  *variant.mutable_load() = model_.load;
  worker::Library& library = *variant.mutable_library();
  for (const auto& [task, entry] : plan.schedules) {
    worker::Library::Entry& message = (*library.mutable_plan())[task];
    message.set_schedule(to_json(entry.schedule));
    message.set_source(entry.source);
  }
  library.mutable_covers()->insert(plan.covers.begin(), plan.covers.end());
  library.set_name(info.name);
  library.set_model_hash(info.model_hash);
  library.set_device(info.device);
  return variant;
}

Workers::Written Workers::write_library(const Plan& plan, const LibraryInfo& info,
                                        const std::filesystem::path& path, bool only_shared,
                                        std::span<const worker::Library::Variant> others) {
  worker::Request request;
  worker::Library& library = *request.mutable_library() = variant(plan, info).library();
  library.mutable_others()->Add(others.begin(), others.end());
  library.set_path(path);
  library.set_only_shared(only_shared);
  const worker::Reply reply = ask_of_model(request);
  return {{reply.steps().begin(), reply.steps().end()}, {reply.outlines().begin(), reply.outlines().end()}};
}

}  // namespace hone
