// Inside this folder: one model's compile workers, as the server drives them. One that dies is started again.
#pragma once

#include <memory>
#include <stop_token>

#include "compiler/library/compilation.h"
#include "db/records.h"
#include "rpc_server/store.h"
#include "tuner/tuner.h"

namespace hone {

// Once `stop` is requested, each call throws an interruption.
class Workers : public tuner::Builder {
 public:
  // Imports the model. `command` starts a worker.
  Workers(const std::vector<std::string>& command, StagedModel model, const std::string& options,
          const db::Setting& setting, const std::stop_token& stop);
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() override;

  const std::string& model_hash() const { return model_hash_; }
  const std::vector<TaskSummary>& tasks() const { return tasks_; }

  std::vector<tuner::Built> build(const TaskSummary& task, std::span<const Schedule> schedules) override;

  // An empty key means the whole model.
  std::string build_workload(const std::string& task_key);
  // With `only_shared`, `path` is the one file to write. Otherwise it is an empty folder.
  void write_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& path,
                     bool only_shared = false);

 private:
  class Worker;

  StagedModel model_;
  std::stop_token stop_;
  std::vector<std::unique_ptr<Worker>> workers_;
  std::string model_hash_;
  std::vector<TaskSummary> tasks_;
};

}  // namespace hone
