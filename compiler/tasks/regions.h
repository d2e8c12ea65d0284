// A program cut into regions, each at every size that it is tuned at.
#pragma once

#include <map>

#include "compiler/plan/region.h"
#include "compiler/tasks/program.h"

namespace hone {

class Regions {
 public:
  explicit Regions(Program program);

  // Distinct, in order of first use. A step that no offer touches is a region with one alternative.
  const std::vector<Region>& all() const { return regions_; }
  // The tasks of all the alternatives, in order of first use.
  const std::vector<Task>& tasks() const { return tasks_; }
  // An unknown key is bad input.
  const Task& task(const std::string& key) const;
  // The program as partitioned: no offer is applied, and no task is specialised for a size.
  const Program& source() const { return source_; }

  // The program that these covers make. It has no offers, and only the tasks that it runs.
  Program resolve(const Covers& covers) const;

 private:
  // One region in one place of the program, at one size.
  struct Use {
    size_t region = 0;
    Expr when;
    std::vector<Offer> alternatives;  // Their steps' task numbers index `tasks_`.
  };

  void add_uses(const std::vector<int64_t>& parts, const std::vector<Offer>& alternatives,
                std::span<const double> size_weights);
  int64_t task_at(int64_t task, const Size& size);
  Region describe(const std::vector<int64_t>& parts, const std::vector<Offer>& alternatives) const;

  Program source_;
  std::vector<Task> tasks_;
  std::vector<Region> regions_;
  std::vector<Use> uses_;
  std::map<std::pair<int64_t, Size>, int64_t> sized_tasks_;
  std::map<std::string, int64_t> task_numbers_;
  std::map<std::string, size_t> region_numbers_;
};

}  // namespace hone
