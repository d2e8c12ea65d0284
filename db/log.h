// The log: one SQLite file with every device, job, trial, winner and plan.
//
// Each call is one transaction, committed before it returns, but for a long import or prune beside a running
// server. It is on the disk by then, except for a job's progress and a trial that passed. Threads may share a
// Log, and processes its file.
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
  // Writes the log as it is at one moment, whatever its version, to a new file that only its owner may read.
  static void back_up(const std::filesystem::path& log, const std::filesystem::path& copy);

  Log(Log&&) noexcept;
  Log& operator=(Log&&) noexcept;
  ~Log();

  const std::filesystem::path& file() const;

  // Different hardware under a known key is bad input. Instructions that an earlier release did not look for
  // are added to its target.
  void record_device(const Device& device);
  std::optional<Device> find_device(const std::string& key) const;
  std::vector<Device> devices() const;

  // Before any trial, winner or plan names them.
  void record_tasks(std::span<const Task> tasks, const Setting& setting);

  // The job belongs to this process until it ends.
  void add_job(const Job& job);
  // Makes it `running`, in a setting that it may not have had while it was queued.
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
  // Makes the unfinished jobs that have a request and no process this one's own, and `queued`. Oldest first.
  std::vector<Job> adopt_jobs();

  std::optional<Job> find_job(const std::string& id) const;
  Job require_job(const std::string& id) const;  // An unknown one is bad input.
  std::vector<Job> jobs() const;                 // Oldest first.
  std::vector<Job> jobs_of_model(const std::string& model_hash) const;

  // Passes over those whose id is already there, and says how many were new. A schedule that fails stops
  // being the winner.
  int64_t record_trials(std::span<const Trial> trials);
  bool record_trial(const Trial& trial) { return record_trials({&trial, 1}) > 0; }
  std::vector<Trial> trials(const std::string& task, const Setting& setting) const;  // Oldest first.
  // The task's trials that failed in this setting, or gave a wrong result with the same code on another
  // device. A later pass clears a failure only of the default, and none that was in the whole model.
  std::vector<Trial> failures(const std::string& task, const Setting& setting) const;
  // Why the schedule is among those. Empty if it is not.
  std::string fault_of(const std::string& task, const std::string& schedule, const Setting& setting) const;
  bool has_trials(const std::string& task, const Setting& setting) const;

  // Replaces the task's winner in the job's setting. An unchanged schedule stays with the job that found it.
  void record_winner(const std::string& job, const Winner& winner);
  // Removes the task's winner if it is this schedule, and gives the job that found it.
  std::optional<std::string> withdraw_winner(const std::string& task, const std::string& schedule,
                                             const Setting& setting);
  std::optional<Winner> find_winner(const std::string& task, const Setting& setting) const;

  // The winners of the tasks of this kind that are nearest in flop, for this target or with none for any.
  // There are some dozens at most, however large the log is.
  std::vector<Precedent> winners_like(const std::string& kind, int64_t flop, const std::string& target) const;

  // The newest trials that have a relative cost, under this code generator.
  std::vector<Precedent> recent_trials(int64_t codegen_version, int64_t limit) const;

  // Those of `tasks` that have a winner for this device, target and threads only under other code generators.
  std::vector<std::string> stale_tasks(std::span<const std::string> tasks, const Setting& setting) const;

  // The newest for this model in exactly this setting. One that is dated in the future counts as no newer
  // than its place in the log.
  std::optional<Plan> find_plan(const std::string& model_hash, const std::string& options,
                                const Setting& setting) const;

  // Nothing unless the job is done. The caller compares the plan's model and setting with its own.
  std::optional<Plan> find_plan(const std::string& job) const;

  // Runs one statement that only reads. Any other, or one that passes a limit, is bad input.
  Table query(const std::string& sql, const QueryLimits& limits = {}) const;

  // The log at one moment, as JSON Lines. docs/log.md has the format.
  void export_lines(const Selection& selection, const std::function<void(std::string_view)>& write) const;
  // Adds all that an export has and the log lacks, and says how much that was. A bad line is bad input that
  // gives its number, and then nothing is added. A date in the future becomes the present. Unless the caller
  // is an admin, the new jobs become theirs, and a line that would change another's job or plan is forbidden.
  // The stream must be able to seek.
  Counts import_lines(std::istream& lines, const Caller& caller = {});

  // Deletes the trials in its scope, of ended jobs that the caller may change, that neither failed nor are a
  // winner's or a plan's. Returns how many.
  int64_t prune(const Pruning& pruning, const Caller& caller = {});

 private:
  class Import;

  Log(std::unique_ptr<Connection> connection, const std::filesystem::path& file);

  std::vector<Job> jobs_where(const std::string& rest, const std::vector<Cell>& parameters) const;
  // An export may be from before the log knew of such instructions.
  void check_hardware(const Device& device, bool is_from_export = false) const;
  // Calls `read` with a connection of its own, so that slow reading holds up no job.
  void read_apart(const std::function<void(Connection&)>& read) const;

  std::unique_ptr<Connection> connection_;
  std::unique_ptr<Presence> presence_;
};

}  // namespace hone::db
