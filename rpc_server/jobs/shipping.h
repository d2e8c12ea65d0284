// Inside the server: builds a job's default and tuned libraries, checks them against each other on the whole
// model, and ships one. The tuned one ships unchecked only if the device cannot run even the default one.
#pragma once

#include "rpc_server/jobs/error_budget.h"
#include "rpc_server/planning/settling.h"

namespace hone {

class Shipping {
 public:
  // The job should end by `deadline` on its clock. Under an error budget, the default library has the chosen
  // precisions with default schedules.
  Shipping(Farm& farm, Workers& workers, const db::Job& record, std::optional<double> deadline,
           JobControls job, ErrorBudget* budget);

  // Builds the default library. Under a deadline it also times it, and gives the seconds that `ship` will
  // need.
  double prepare();

  // The time that `ship` needs if it only delivers the default library.
  double handover_seconds() const;

  // Stores the library, and leaves the job `done` in the log.
  void ship(const tuner::Outcome& outcome);

 private:
  struct Library {
    Plan plan;
    std::filesystem::path folder;
    std::map<std::string, std::string> outlines;
    std::optional<double> error;  // Under an error budget, set by `judge`.
  };

  struct Contest {
    tuner::Measured measured;  // The median timing, or one in which a library failed.
    bool defaults_win = false;
  };

  using Tasks = std::vector<const TaskSummary*>;
  using Changes = std::vector<std::string>;  // The keys of regions and of tasks.

  struct Suspects {
    Changes changes;
    tuner::Measured failure;  // The failed check of the model with only these changes.
  };

  Library build(const Plan& plan, const char* folder_name);
  std::filesystem::path kernels_of(const Library& library) const;
  tuner::Measured measure_model(Order order) const;
  // Whether the library keeps to the error budget, if there is one.
  bool judge(Library& library);
  // Checks and times the default library, beside `rival` if given. The default's verdict comes first.
  tuner::Measured measure(const Library* rival);
  bool has_time_for(double seconds) const;
  // The seconds to build two more libraries and time them. Nothing if that is too much of the job's time.
  std::optional<double> settling_seconds() const;
  // Times the plan's choices inside the whole model, and changes those that lose there.
  void settle(const tuner::Outcome& outcome, Plan& plan);

  bool has_failed(const TaskSummary& task, const Plan& plan) const;
  void mend_defaults(const tuner::Outcome& outcome);
  // Each region whose cover in `plan` uses the task takes its cover from `other` instead.
  void avoid(const TaskSummary& task, Plan& plan, const Plan& other) const;
  Tasks used_tasks(const Plan& plan) const;
  // The plan's used tasks whose schedules differ from the default library's.
  Tasks changed_tasks(const Plan& plan) const;
  // How the plan differs from the default library. A task that the default library does not use is part of
  // its region's change.
  Changes changes_in(const Plan& plan) const;
  // For a task's key, that task. For a region's, the tasks of its cover that the default library does not
  // use.
  Tasks tasks_of_change(const std::string& change, const Plan& plan) const;
  // Copies one change from `source` into `plan`.
  void copy_change(const std::string& change, const Plan& source, Plan& plan) const;
  bool default_runs_alone();
  bool is_timed(const tuner::Measured& measured) const;
  // Times the tuned library beside the default one until it is clear which is faster, or the time is up.
  Contest compare(const Library& tuned, const tuner::Progress& progress);
  // Bisects the suspects to a smaller set that still makes the model fail, as far as time allows.
  Suspects narrow_down(Suspects suspects, const Plan& plan);
  // Reverts the suspects in `plan` to their defaults. If they come down to one task, logs its schedule as
  // failed.
  void drop(const Suspects& suspects, Plan& plan);
  // Removes the plan's winners from the log, until a library with them passes.
  void withdraw_winners(const Plan& plan);
  void restore_winners(const Plan& plan);
  void ship_default_code(const Plan& plan, const tuner::Outcome& outcome);
  std::vector<db::PlanCover> covers_to_log(const Plan& plan, const tuner::Ratings& ratings) const;
  void finish(const Library& library, ModelCosts costs, const tuner::Outcome& outcome);

  Farm& farm_;
  Workers& workers_;
  const db::Job& record_;
  std::optional<double> deadline_;
  JobControls job_;
  ErrorBudget* budget_;
  LibraryInfo info_;
  TemporaryFolder scratch_;
  Library default_;
  std::optional<tuner::Measured> default_timing_;
  // By task, with the job that found it.
  std::map<std::string, std::pair<std::string, db::Winner>> withdrawn_;
  Settlement settlement_;
  double build_seconds_ = 0;
  double pair_seconds_ = 0;  // The time to check and time two libraries.
};

}  // namespace hone
