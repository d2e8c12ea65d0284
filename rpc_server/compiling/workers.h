// Inside the server: one model's compile workers, which start as the work calls for them.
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
  // Imports the model, which must outlive this.
  Workers(Compilers& compilers, const StagedModel& model, const std::string& options,
          const db::Setting& setting, std::stop_token stop);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers();

  const std::string& model_hash() const { return model_hash_; }
  // As a job has it in the log.
  const std::string& size() const { return size_; }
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

  // A new folder, beside the model's. Workers write only in these, and each must go before this does.
  TemporaryFolder scratch() const { return TemporaryFolder(outputs_.path()); }

  // What a worker needs to compile the task, but for a schedule.
  worker::Candidate candidate_of(const std::string& task_key) const;
  // Calls `work` at once with as many workers as are free, from 1 to `most`. Once `unwanted` is stopped, no
  // more are waited for.
  void share_out(const std::function<void(WorkerProcess&)>& work, int64_t most,
                 const std::stop_token& unwanted);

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
  // With `only_shared`, `path` is the one file to write. Otherwise it is an empty folder. It lies in a
  // `scratch`.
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
  std::vector<std::string> texts_;  // Of the tasks.
  std::map<std::string, size_t> indices_;
  std::vector<Region> regions_;
};

}  // namespace hone
