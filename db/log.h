// The log: one SQLite file with every device, job, trial, winner and plan.
//
// Each call is one transaction, committed before it returns. The exception is a long import or prune while a
// server or a job is running. Commits are synced to disk, except those of devices, tasks, winners, passing
// trials and a job's progress. Threads may share a Log, and processes may share its file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "db/ownership.h"
#include "db/records.h"

namespace hone::db {

class Connection;
class Presence;

class Log {
 public:
  // A file that is not a log, or is from a newer hone, is bad input and is left untouched.
  static Log open(const std::filesystem::path& file);  // Creates or migrates it as needed.
  // Creates and writes nothing: an older log is migrated in memory. A missing file is bad input.
  static Log open_read_only(const std::filesystem::path& file);
  static Log in_memory();  // Empty.
  // Copies a consistent snapshot of the log, unmigrated, to a new file that only its owner may read.
  static void back_up(const std::filesystem::path& log, const std::filesystem::path& copy);

  Log(Log&&) noexcept;
  Log& operator=(Log&&) noexcept;
  ~Log();

  const std::filesystem::path& file() const;

  // Different hardware under a known key is bad input. The key's target may gain instruction sets that an
  // earlier release of hone did not detect.
  void record_device(const Device& device);
  std::optional<Device> find_device(const std::string& key) const;
  std::vector<Device> devices() const;

  // A task must be recorded before any trial, winner or plan refers to it.
  void record_tasks(std::span<const Task> tasks, const Setting& setting);

  // The job belongs to this process until it ends.
  void add_job(const Job& job);
  // Marks the job `running`, and stores its setting, which may have been undecided while it was queued.
  void start_job(const std::string& id, const Setting& setting);
  void set_job_state(const std::string& id, JobState state, const std::string& error = "");
  void record_time(const std::string& id, double spent_seconds);
  void record_milestone(const std::string& id, const Milestone& milestone);

  // Stores the plan and the whole model's costs, and makes the job `done`.
  void finish_job(const std::string& id, std::span<const PlanKernel> kernels,
                  std::optional<double> default_cost, std::optional<double> tuned_cost,
                  std::span<const PlanCover> covers = {}, const Precisions& precisions = {});

  // Removes an ended job's plan and winners, for good: no import brings them back. Its trials stay, and if it
  // was `done` it becomes `cancelled`.
  void forget_job(const std::string& id, const Caller& caller = {});

  // Marks as failed the unfinished jobs that have no request and whose process has died. Returns how many.
  int64_t fail_abandoned_jobs();
  // Takes over the unfinished jobs that have a request and whose process has died, and marks them `queued`.
  // Returns them oldest first.
  std::vector<Job> adopt_jobs();

  std::optional<Job> find_job(const std::string& id) const;
  Job require_job(const std::string& id) const;  // An unknown one is bad input.
  std::vector<Job> jobs() const;                 // Oldest first.
  std::vector<Job> jobs_of_model(const std::string& model_hash) const;

  // Skips trials whose id is already logged, and returns how many were added. A failed trial removes the
  // task's winner if that is the same schedule.
  int64_t record_trials(std::span<const Trial> trials);
  bool record_trial(const Trial& trial) { return record_trials({&trial, 1}) > 0; }
  std::vector<Trial> trials(const std::string& task, const Setting& setting) const;  // Oldest first.
  // The task's trials that failed in this setting, or gave a wrong result with the same code on another
  // device. A later pass clears a failure only for the default schedule, and never a failure in the whole
  // model.
  std::vector<Trial> failures(const std::string& task, const Setting& setting) const;
  // The detail of the schedule's latest trial among `failures`, or empty if it has none.
  std::string fault_of(const std::string& task, const std::string& schedule, const Setting& setting) const;
  bool has_trials(const std::string& task, const Setting& setting) const;

  // Replaces the task's winner in the job's setting. An unchanged schedule stays with the job that found it.
  void record_winner(const std::string& job, const Winner& winner);
  // Removes the task's winner if it is this schedule, and gives the job that found it.
  std::optional<std::string> withdraw_winner(const std::string& task, const std::string& schedule,
                                             const Setting& setting);
  std::optional<Winner> find_winner(const std::string& task, const Setting& setting) const;

  // The winners of the tasks of this kind that are nearest in flop: at most 64 on each side. An empty
  // `target` matches any.
  std::vector<Precedent> winners_like(const std::string& kind, int64_t flop, const std::string& target) const;

  // The newest trials that have a relative cost, under this code generator.
  std::vector<Precedent> recent_trials(int64_t codegen_version, int64_t limit) const;

  // Those of `tasks` that have a winner for this device, target and threads only under other code generators.
  std::vector<std::string> stale_tasks(std::span<const std::string> tasks, const Setting& setting) const;

  // The newest plan for this model in exactly this setting. A plan that is dated in the future is ranked by
  // its insertion order instead.
  std::optional<Plan> find_plan(const std::string& model_hash, const std::string& options,
                                const Setting& setting) const;

  // Nothing unless the job is done. The caller compares the plan's model and setting with its own.
  std::optional<Plan> find_plan(const std::string& job) const;

  // Runs one read-only statement. Any other statement, or one that exceeds a limit, is bad input.
  Table query(const std::string& sql, const QueryLimits& limits = {}) const;

  // Writes a consistent snapshot of the log as JSON Lines. docs/log.md has the format.
  void export_lines(const Selection& selection, const std::function<void(std::string_view)>& write) const;
  // Adds the records of an export that the log lacks, and returns their counts. A bad line is bad input that
  // gives the line's number, and then nothing is added. A date in the future becomes the present. Unless the
  // caller is an admin, the added jobs become theirs, and a line that would change another user's job or plan
  // is forbidden. The stream must be seekable.
  Counts import_lines(std::istream& lines, const Caller& caller = {});

  // Deletes trials within the pruning's scope, from ended jobs that the caller may change. Keeps the trials
  // of any schedule that has failed, is a winner or is in a plan. Returns how many were deleted.
  int64_t prune(const Pruning& pruning, const Caller& caller = {});

 private:
  class Import;

  Log(std::unique_ptr<Connection> connection, const std::filesystem::path& file);

  std::vector<Job> jobs_where(const std::string& rest, const std::vector<Cell>& parameters) const;
  // Throws if the device's key is logged with different hardware. An export may come from an older hone, so
  // its target may lack instruction sets that the log's has.
  void check_hardware(const Device& device, bool is_from_export = false) const;
  // Calls `read` with a connection of its own, so that slow reading holds up no job.
  void read_apart(const std::function<void(Connection&)>& read) const;

  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Presence> presence_;
};

}  // namespace hone::db
