// The log: one SQLite file with every device, job, trial, winner and plan.
//
// Each call is one transaction, committed before it returns. Threads may share a Log, and processes its file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/records.h"

namespace hone::db {

class Connection;

struct QueryLimits {
  std::optional<int64_t> rows;
  std::optional<double> seconds;
};

class Log {
 public:
  // A file that is not a log, or is from a newer hone, is bad input and is left untouched.
  static Log open(const std::filesystem::path& file);  // Creates or migrates it as needed.
  // Creates nothing, and writes nothing but a migration. A missing file is bad input.
  static Log open_read_only(const std::filesystem::path& file);
  static Log in_memory();  // Empty.

  Log(Log&&) noexcept;
  Log& operator=(Log&&) noexcept;
  ~Log();

  // Different hardware under a known key is bad input.
  void record_device(const Device& device);
  std::optional<Device> find_device(const std::string& key) const;
  std::vector<Device> devices() const;

  // Before any trial, winner or plan names them.
  void record_tasks(std::span<const Task> tasks);

  // The job belongs to this process until it ends. Its device must be recorded.
  void add_job(const Job& job);
  void set_job_state(const std::string& id, JobState state, const std::string& error = "");

  // Stores the plan and the whole model's costs, and makes the job `done`.
  void finish_job(const std::string& id, std::span<const PlanKernel> kernels,
                  std::optional<double> default_cost, std::optional<double> tuned_cost);

  // Marks as failed the queued and running jobs whose process has died, and returns how many.
  int64_t fail_abandoned_jobs();

  std::optional<Job> find_job(const std::string& id) const;
  std::vector<Job> jobs() const;  // Oldest first.

  // Returns false, and changes nothing, if the id is already there. A schedule that fails stops being the
  // winner.
  bool record_trial(const Trial& trial);
  std::vector<Trial> trials(const std::string& task, const Setting& setting) const;  // Oldest first.

  // Replaces the task's winner in the job's setting.
  void record_winner(const std::string& job, const Winner& winner);
  std::optional<Winner> find_winner(const std::string& task, const Setting& setting) const;

  // The winners of all tasks of a kind, in every setting, newest first.
  std::vector<Precedent> winners_of(const std::string& kind) const;

  // The newest trials that have a relative cost, under this code generator.
  std::vector<Precedent> recent_trials(int64_t codegen_version, int64_t limit) const;

  // Those of `tasks` that have a winner for this device, target and threads only under other code generators.
  std::vector<std::string> stale_tasks(std::span<const std::string> tasks, const Setting& setting) const;

  // The newest for this model in exactly this setting.
  std::optional<Plan> find_plan(const std::string& model_hash, const std::string& options,
                                const Setting& setting) const;

  // Nothing unless the job is done. The caller compares the plan's model and setting with its own.
  std::optional<Plan> find_plan(const std::string& job) const;

  // Runs one statement that only reads. Any other, or one that passes a limit, is bad input.
  Table query(const std::string& sql, const QueryLimits& limits = {}) const;

 private:
  explicit Log(std::unique_ptr<Connection> connection);

  std::unique_ptr<Connection> connection_;
};

}  // namespace hone::db
