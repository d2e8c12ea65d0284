// Inside the server: one model's compile workers, which start as the work calls for them.
#pragma once

#include <memory>
#include <stop_token>

#include "compiler/library/compilation.h"
#include "db/records.h"
#include "rpc_server/compiling/worker_process.h"
#include "rpc_server/store.h"
#include "tuner/tuner.h"

namespace hone {

// Threads may share it. Once `stop` is requested, each call throws an interruption.
class Workers : public tuner::Builder {
 public:
  // Imports the model, which must outlive this.
  Workers(Compilers& compilers, const StagedModel& model, const std::string& options,
          const db::Setting& setting, std::stop_token stop);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() override;

  const std::string& model_hash() const { return model_hash_; }
  // Those of the untuned plan, and then those of the other covers.
  const std::vector<TaskSummary>& tasks() const { return tasks_; }
  size_t index_of(const std::string& task_key) const { return indices_.at(task_key); }
  const TaskSummary& task(const std::string& key) const { return tasks_[index_of(key)]; }
  const std::vector<Region>& regions() const { return regions_; }

  // How long the import waited for the machine lock.
  double import_wait_seconds() const { return import_wait_seconds_; }
  // Hears each change in how many calls wait for the machine lock, and how many hold it. Set it between
  // calls.
  using LockWatcher = std::function<void(int64_t waiting, int64_t holding)>;
  void watch_lock(LockWatcher watcher) { watcher_ = std::move(watcher); }

  std::vector<tuner::Built> build(const TaskSummary& task, std::span<const Schedule> schedules) override;

  // An empty key means the whole model, whose libraries may then differ by at least `least_noise`.
  std::string build_workload(const std::string& task_key, double least_noise = 0);

  // One step of choosing precisions. All go to one worker, which this fills the model in for.
  worker::StudyReply study(worker::Study step, const StagedModel& samples);
  // From now on the model has these precisions, and so other tasks and regions. Call it between other calls.
  void adopt(std::span<const db::PlanLayer> layers);

  struct Written {
    std::vector<std::string> steps;               // As `Compilation::workload_steps` gives them.
    std::map<std::string, std::string> outlines;  // Of each task's loops. Empty with `only_shared`.
  };
  // This model and plan, as a further processor's part of another's library.
  worker::Library::Variant variant(const Plan& plan, const LibraryInfo& info) const;
  // With `only_shared`, `path` is the one file to write. Otherwise it is an empty folder.
  Written write_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& path,
                        bool only_shared = false, std::span<const worker::Library::Variant> others = {});

 private:
  void describe_model();
  void with_machine_lock(const std::function<void()>& work);
  // Waits for a worker and a core.
  worker::Reply with_worker(const std::function<worker::Reply(WorkerProcess&)>& work);
  std::vector<tuner::Built> build_candidates(const TaskSummary& task, std::span<const Schedule> schedules);
  worker::Reply ask_of_model(const worker::Request& request);

  Compilers& compilers_;
  WorkerProcess::Model model_;
  int64_t model_bytes_;
  std::stop_token stop_;
  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::vector<std::unique_ptr<WorkerProcess>> idle_;
  std::unique_ptr<WorkerProcess> studying_;
  int64_t busy_ = 0;
  LockWatcher watcher_;
  double import_wait_seconds_ = 0;
  std::string model_hash_;
  std::vector<TaskSummary> tasks_;
  std::vector<std::string> texts_;  // Of the tasks.
  std::map<std::string, size_t> indices_;
  std::vector<Region> regions_;
};

}  // namespace hone
