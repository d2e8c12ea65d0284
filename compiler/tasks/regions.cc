// Groups a program's steps into regions. An offer is another way to compute some steps, such as a fusion or a
// change of layout, and steps that share one belong to one region. So a region ends wherever a result has
// several readers or nothing is offered across it. With four steps and two offers:
//
//   offers    fuse steps 1 and 2; fuse steps 2 and 3
//   regions   steps 1 to 3, with the alternatives apart(1), apart(2), apart(3), fused(1,2) and fused(2,3)
//             step 4, with no choice
//
// With dynamic dimensions, a region is repeated for each tuned size at which its work differs. Each repeat
// has its own cover and its own schedules, and its steps run only when its size is the nearest to that of the
// run.
#include "compiler/tasks/regions.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/expr/rewrite.h"
#include "compiler/plan/covers.h"
#include "compiler/tasks/sizes.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone {

Regions::Regions(Program program) : source_(std::move(program)) {
  // `ends` first links each step to the next step of an offer. Following the links back to front then leaves
  // the last step of each step's region.
  std::vector<int64_t> ends(source_.steps.size(), -1);
  for (const Offer& offered : source_.offers) {
    for (size_t k = 1; k < offered.replaces.size(); ++k) ends[offered.replaces[k - 1]] = offered.replaces[k];
  }
  for (int64_t step = std::ssize(ends); step-- > 0;) ends[step] = ends[step] < 0 ? step : ends[ends[step]];

  std::map<int64_t, std::vector<int64_t>> parts;
  std::map<int64_t, std::vector<Offer>> alternatives;
  for (int64_t step = 0; step < std::ssize(ends); ++step) {
    parts[ends[step]].push_back(step);
    alternatives[ends[step]].push_back({"apart", {step}, {source_.steps[step]}});
  }
  for (const Offer& offered : source_.offers) alternatives[ends[offered.replaces[0]]].push_back(offered);
  const std::vector<double> size_weights = weigh_sizes(source_);
  for (const auto& [end, own] : parts) add_uses(own, alternatives.at(end), size_weights);
}

void Regions::add_uses(const std::vector<int64_t>& parts, const std::vector<Offer>& alternatives,
                       std::span<const double> size_weights) {
  Expr work = 0;
  for (const int64_t step : parts) work = work + work_of(source_.tasks[source_.steps[step].task]);
  // A decoder's context length is left out of the work: one token late in a long context has as much work as
  // a short prompt, but needs other schedules.
  if (source_.context) work = substitute(work, {source_.context->dimension}, {1});
  std::vector<double> weights;
  for (const Size& size : source_.sizes)
    weights.push_back(size_weights[weights.size()] * repeats_of(source_, source_.steps[parts[0]], size));
  for (const SizeVariant& variant : variants_by_work(work, source_.sizes, weights)) {
    Use& use = uses_.emplace_back(Use{.when = variant.when, .alternatives = alternatives});
    for (Offer& alternative : use.alternatives) {
      for (Step& step : alternative.steps) step.task = task_at(step.task, variant.size);
    }
    Region described = describe(parts, use.alternatives);
    const auto [known, is_new] = region_numbers_.try_emplace(described.key, regions_.size());
    if (is_new) regions_.push_back(std::move(described));
    Region& region = regions_[use.region = known->second];
    ++region.count;
    region.weight += variant.weight;
    for (size_t index = 0; index < alternatives.size(); ++index) {
      for (size_t step = 0; step < alternatives[index].steps.size(); ++step) {
        std::ranges::copy(alternatives[index].steps[step].nodes,
                          std::back_inserter(region.alternatives[index].nodes[step]));
      }
    }
  }
}

int64_t Regions::task_at(int64_t task, const Size& size) {
  const auto [sized, is_new] = sized_tasks_.try_emplace({task, size});
  if (!is_new) return sized->second;
  Task variant = tuned_at(source_.tasks[task], size, source_.sizes);
  sized->second = task_numbers_.try_emplace(variant.key, tasks_.size()).first->second;
  if (sized->second == std::ssize(tasks_)) tasks_.push_back(std::move(variant));
  return sized->second;
}

// The first alternatives are the parts themselves.
Region Regions::describe(const std::vector<int64_t>& parts, const std::vector<Offer>& alternatives) const {
  Region region{.readers = std::vector<int64_t>(parts.size() - 1)};
  std::string signature;
  std::vector<double> costs;  // Not measured: they only choose the untuned plan's cover.
  for (const Offer& own : alternatives) {
    Alternative& alternative = region.alternatives.emplace_back();
    std::vector<int64_t> numbers;
    for (const int64_t step : own.replaces) {
      const int64_t part = std::ranges::lower_bound(parts, step) - parts.begin();
      if (!alternative.parts.empty()) region.readers[alternative.parts.back()] = part;
      alternative.parts.push_back(part);
      numbers.push_back(part + 1);
    }
    alternative.name = fmt::format("{}({})", own.name, fmt::join(numbers, ","));
    for (const Step& step : own.steps) alternative.tasks.push_back(tasks_[step.task].key);
    alternative.nodes.resize(own.steps.size());
    signature += fmt::format("{} {}\n", alternative.name, fmt::join(alternative.tasks, " "));
    costs.push_back(costs.size() < parts.size() ? 0 : own.sure_saving > 0 ? -own.sure_saving : kUnusable);
  }
  region.key = "region-" + sha256(signature).substr(0, 16);
  if (region_numbers_.contains(region.key)) return region;

  region.default_cover = CheapestCovers(region, costs).cover();
  std::string size;
  for (const Offer& part : std::span(alternatives).first(parts.size())) {
    const Task& task = tasks_[part.steps[0].task];
    region.shape +=
        fmt::format("{}{} {}", region.shape.empty() ? "" : ", ", to_string(task.kind), describe_shape(task));
    if (size.empty()) size = describe_size(task);
  }
  region.shape += size;
  return region;
}

const Task& Regions::task(const std::string& key) const {
  const auto found = task_numbers_.find(key);
  if (found == task_numbers_.end())
    throw bad_input("the model has no task " + key + "; `hone tasks` lists them");
  return tasks_[found->second];
}

// An alternative takes the place of the last step that it replaces. No other step reads the earlier ones'
// results.
Program Regions::resolve(const Covers& covers) const {
  std::vector<Cover> chosen;
  for (const Region& region : regions_) chosen.push_back(cover_in(covers, region));
  std::vector<std::vector<Step>> places(source_.steps.size());
  for (const Use& use : uses_) {
    for (const size_t index : chosen[use.region]) {
      const Offer& alternative = use.alternatives[index];
      for (Step step : alternative.steps) {
        step.when = use.when;
        step.block = source_.steps[alternative.replaces.back()].block;
        places[alternative.replaces.back()].push_back(std::move(step));
      }
    }
  }
  Program program{source_.inputs,    source_.outputs,   source_.dims, source_.found_dims,
                  source_.relations, source_.precision, source_.sizes};
  program.buffers = source_.buffers;
  program.blocks = source_.blocks;
  program.layers = source_.layers;
  program.options = source_.options;
  program.context = source_.context;
  std::map<int64_t, int64_t> numbers;
  for (std::vector<Step>& place : places) {
    for (Step& step : place) {
      const auto [known, is_new] = numbers.try_emplace(step.task, program.tasks.size());
      if (is_new) program.tasks.push_back(tasks_[step.task]);
      step.task = known->second;
      program.steps.push_back(std::move(step));
    }
  }
  return program;
}

}  // namespace hone
