// The compiler as the rest of hone sees it: one model, imported once, for one machine.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "compiler/import/model_options.h"
#include "compiler/plan/recipe.h"
#include "compiler/plan/region.h"
#include "compiler/schedules/space/features.h"
#include "compiler/schedules/space/space.h"
#include "support/target.h"

namespace hone {

// Raise this whenever the same task key and schedule would generate different code. Costs logged under
// another version are stale.
inline constexpr int64_t kCodegenVersion = 6;

struct TaskSummary {
  std::string key;
  std::string kind;
  std::string shape;
  std::string layout;
  std::vector<std::string> nodes;  // The names of the graph nodes behind every use.
  int64_t count = 0;               // Uses in the untuned plan.
  double weight = 0;  // Its cost's multiplier in the model's cost: `count`, unless tuned at several sizes.
  int64_t flop = 0;   // Of one use.
  int64_t bytes = 0;  // Of one use's operands.
  Space space;
  Schedule default_schedule;
  Traits traits;
  int64_t least_flop = 0;  // Of one use, with the algorithm that needs the fewest operations.
};

struct PlanEntry {
  Schedule schedule;
  std::string source;  // "tuned", "transferred" or "default".

  bool operator==(const PlanEntry&) const = default;
};

// Every choice in a library. A task or a region with no entry takes its default.
struct Plan {
  std::map<std::string, PlanEntry> schedules;  // By task key.
  Covers covers;

  bool operator==(const Plan&) const = default;
};

struct LibraryInfo {
  std::string name;  // A C identifier.
  std::string model_hash;
  std::string device;  // The device key; may be empty.
};

// The names of the files that `write_library` writes, with the manifest last.
std::vector<std::string> library_files(const std::string& name, bool for_dsp);
// The name of the library's file that holds the kernels and the weights.
std::string kernels_file(const std::string& name, bool for_dsp);

enum class Listing : uint8_t { loops, llvm_ir, assembly };

struct Graph;
struct Program;
class Regions;

// Imports and optimises the model, and lowers its precision as the options or the recipe say.
Graph load_graph(const std::filesystem::path& model, const ModelOptions& options, const Target& target,
                 const Recipe& recipe = {});

// Partitions the graph into kernels, to be tuned at the sizes that the options name.
Program program_of(const Graph& graph, const ModelOptions& options, const Target& target);

class Compilation {
 public:
  // With no recipe, a model under an error budget keeps the precisions of its file.
  Compilation(const std::filesystem::path& model, const ModelOptions& options, const Machine& machine,
              const Recipe& recipe = {});
  Compilation(Program program, Machine machine);

  // The tasks of the untuned plan.
  const std::vector<TaskSummary>& tasks() const { return tasks_; }
  // `tasks()`, followed by the tasks that only other covers use, which have a count of 0.
  std::vector<TaskSummary> all_tasks() const;
  // Finds any task of `all_tasks()`.
  TaskSummary task(const std::string& key) const;
  const std::vector<Region>& regions() const;

  // Shared objects for the runner, as runtime/trial_abi.h describes them. Equal code gives equal bytes.
  std::string build_workload(const std::string& task_key) const;
  // Empty for a schedule that needs more shared memory or registers than the GPU has.
  std::string build_candidate(const std::string& task_key, const Schedule& schedule) const;
  // The task, serialised for `build_candidate_from_text`.
  std::string text_of(const std::string& task_key) const;

  // The whole model's inputs and outputs, as a workload with no reference kernel. Two libraries' outputs are
  // allowed a root-mean-square difference of at least `least_noise` times their spread.
  std::string build_model_workload(double least_noise = 0) const;
  // The dynamic dimensions of that workload, as a JSON object. Empty if there are none.
  std::string workload_size() const;

  // Writes every file of the library into `folder`, which exists and is empty. The same arguments give the
  // same bytes.
  void write_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& folder) const;

  // One model, as it was imported and planned for one of a library's processors.
  struct Variant {
    const Compilation* compilation = nullptr;
    Plan plan;
    LibraryInfo info;
  };
  // Writes a library with several variants, which picks the best that its processor can run. Their order here
  // does not matter. Their targets share a triple, and differ in instruction set.
  static void write_library(std::vector<Variant> variants, const std::filesystem::path& folder);

  // Writes only the kernels' file, to `file`. With `for_timing`, data-dependent extents are fixed at the
  // largest tuned size, so that the work does not depend on the inputs.
  void write_shared_library(const Plan& plan, const LibraryInfo& info, const std::filesystem::path& file,
                            bool for_timing = false) const;

  // A readable listing of the tasks whose keys start with `task_key`. An empty key lists all of the plan's.
  std::string list(const Plan& plan, Listing listing, const std::string& task_key) const;

  // The task key of each step in the plan's library, or "" for a step that the model's workload does not run.
  std::vector<std::string> workload_steps(const Plan& plan) const;

  // An outline of each task's loops, by task key.
  std::map<std::string, std::string> outline(const Plan& plan) const;

 private:
  std::shared_ptr<const Regions> regions_;
  Machine machine_;
  std::vector<TaskSummary> tasks_;
};

// The same bytes as `Compilation::build_candidate`, without the model.
std::string build_candidate_from_text(const std::string& task_text, const Machine& machine,
                                      const Schedule& schedule);

}  // namespace hone
