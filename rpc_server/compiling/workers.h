// Inside the server: the pool of compile workers for one model, which are started on demand.
#pragma once

#include <memory>
#include <stop_token>

#include "compiler/library/compilation.h"
#include "db/records.h"
#include "rpc_server/compiling/worker_process.h"
#include "rpc_server/store.h"

namespace hone {

// Threads may share it. Once `stop` is requested, each call throws an interruption.
class Workers {
 public:
  // Imports the model. `model` must outlive this object.
  Workers(Compilers& compilers, const StagedModel& model, const std::string& options,
          const db::Setting& setting, std::stop_token stop);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  const std::string& model_hash() const { return model_hash_; }
  // The model's dynamic dimensions, in the form of db::Job::size.
  const std::string& size() const { return size_; }
  // The untuned plan's tasks, and then those that only other covers use.
  const std::vector<TaskSummary>& tasks() const { return tasks_; }
  size_t index_of(const std::string& task_key) const { return indices_.at(task_key); }
  const TaskSummary& task(const std::string& key) const { return tasks_[index_of(key)]; }
  const std::vector<Region>& regions() const { return regions_; }

  // How long the import waited for the machine lock.
  double import_wait_seconds() const { return import_wait_seconds_; }
  // The watcher is told of each change in the number of calls that wait for the machine lock, and that hold
  // it. Set it only while no call is running.
  using LockWatcher = std::function<void(int64_t waiting, int64_t holding)>;
  void watch_lock(LockWatcher watcher) { watcher_ = std::move(watcher); }

  // Creates a folder that workers may write in. It must be destroyed before this object is.
  TemporaryFolder scratch() const { return TemporaryFolder(outputs_.path()); }

  // A request to compile the task, complete except for its schedule.
  worker::Candidate candidate_of(const std::string& task_key) const;
  // Runs `work` in parallel on as many workers as are free, from 1 to `most`. Once `unwanted` is stopped, it
  // gives up waiting for workers, so `work` may not run at all.
  void share_out(const std::function<void(WorkerProcess&)>& work, int64_t most,
                 const std::stop_token& unwanted);

  // Builds a task's workload, or with an empty key the whole model's. `least_noise` is the least tolerance
  // for comparing whole-model outputs, as a fraction of their spread.
  std::string build_workload(const std::string& task_key, double least_noise = 0);

  // Runs one step of choosing precisions, after filling in the step's model and samples. All steps go to the
  // same worker, which keeps the study's state.
  worker::StudyReply study(worker::Study step, const StagedModel& samples);
  // Imports the model again with these precisions, which changes its tasks and regions. Call it only while no
  // other call is running.
  void adopt(std::span<const db::PlanLayer> layers);

  struct Written {
    std::vector<std::string> steps;               // As `Compilation::workload_steps` gives them.
    std::map<std::string, std::string> outlines;  // Each task's loop nest. Empty with `only_shared`.
  };
  // Describes this model and plan for `write_library`'s `others`, in a library for several processors.
  worker::Library::Variant variant(const Plan& plan, const LibraryInfo& info) const;
  // With `only_shared`, `path` is the one file to write. Otherwise it is an empty folder. Either way it must
  // be in a folder from `scratch`.
  Written write_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& path,
                        bool only_shared = false, std::span<const worker::Library::Variant> others = {});

 private:
  void describe_model();
  void with_machine_lock(const std::function<void()>& work, const std::stop_token& stop);
  // Waits for a worker and a core.
  void with_worker(const std::function<void(WorkerProcess&)>& work, const std::stop_token& stop);
  worker::Reply ask_of_model(const worker::Request& request);

  Compilers& compilers_;
  TemporaryFolder outputs_;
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
  std::string size_;
  std::vector<TaskSummary> tasks_;
  std::vector<std::string> texts_;  // Each task as text, in the order of `tasks_`.
  std::map<std::string, size_t> indices_;
  std::vector<Region> regions_;
};

}  // namespace hone
