// Inside the server: builds a job's libraries. The tuned one ships only if it passes a whole-model check
// beside the default one.
#pragma once

#include "rpc_server/jobs/error_budget.h"
#include "rpc_server/planning/settling.h"

namespace hone {

class Shipping {
 public:
  // The job should end by `deadline` on its clock. Under an error budget, the default library is the untuned
  // one of the chosen precisions.
  Shipping(Farm& farm, Workers& workers, const db::Job& record, std::optional<double> deadline,
           JobControls job, ErrorBudget* budget);

  // Builds the default library. Under a deadline it also times it, and gives the seconds that `ship` will
  // need.
  double prepare();

  // What `ship` needs if it only hands the default library over.
  double handover_seconds() const;

  // Stores the library, and leaves the job `done` in the log.
  void ship(const tuner::Outcome& outcome);

 private:
  struct Library {
    Plan plan;
    std::filesystem::path folder;
    std::map<std::string, std::string> outlines;
    std::optional<double> error;  // Under an error budget, once it has been judged.
  };

  struct Contest {
    tuner::Measured measured;  // The median timing, or one in which a library failed.
    bool defaults_win = false;
  };

  using Tasks = std::vector<const TaskSummary*>;
  using Changes = std::vector<std::string>;  // The keys of regions and of tasks.

  struct Suspects {
    Changes changes;
    tuner::Measured failure;  // Of the model with only these changed.
  };

  Library build(const Plan& plan, const char* folder_name);
  std::filesystem::path kernels_of(const Library& library) const;
  tuner::Measured measure_model(Order order) const;
  // Whether the library keeps to the error budget, if there is one.
  bool judge(Library& library);
  // The default library's verdict, and then the rival's if there is one.
  tuner::Measured measure(const Library* rival);
  bool has_time_for(double seconds) const;
  // The seconds to build two more libraries and time them. Nothing if that is too much of the job's time.
  std::optional<double> settling_seconds() const;
  // Times the plan's choices inside the whole model, and changes those that lose there.
  void settle(const tuner::Outcome& outcome, Plan& plan);

  bool has_failed(const TaskSummary& task, const Plan& plan) const;
  void mend_defaults(const tuner::Outcome& outcome);
  // Gives each region whose cover in `plan` has the task the cover that it has in `other`.
  void avoid(const TaskSummary& task, Plan& plan, const Plan& other) const;
  Tasks used_tasks(const Plan& plan) const;
  // Those of them whose schedules are not the default library's.
  Tasks changed_tasks(const Plan& plan) const;
  // How the plan differs from the default library. A region's change includes the tasks that only it brings.
  Changes changes_in(const Plan& plan) const;
  // The tasks that a change affects, as far as the default library lacks them or has other schedules.
  Tasks tasks_of_change(const std::string& change, const Plan& plan) const;
  // Makes that change to `plan`, as `source` has it.
  void copy_change(const std::string& change, const Plan& source, Plan& plan) const;
  bool default_runs_alone();
  bool is_timed(const tuner::Measured& measured) const;
  // Times the two until it is clear which is faster, or the time is up.
  Contest compare(const Library& tuned, const tuner::Progress& progress);
  // The fewest of the suspects that still make the model fail, as far as there is time to tell.
  Suspects narrow_down(Suspects suspects, const Plan& plan);
  void drop(const Suspects& suspects, Plan& plan);
  // The plan's winners leave the log until a library with them passes.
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
  std::map<std::string, std::pair<std::string, db::Winner>> withdrawn_;  // By task, each with its job.
  Settlement settlement_;
  double build_seconds_ = 0;
  double pair_seconds_ = 0;  // To check and time two libraries.
};

}  // namespace hone
