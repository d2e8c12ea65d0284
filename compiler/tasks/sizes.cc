#include "compiler/tasks/sizes.h"

#include <algorithm>
#include <cmath>

#include "compiler/expr/rewrite.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone {
namespace {

constexpr size_t kMostSizes = 16;

Expr work_of(const Task& task) {
  Expr work = 0;
  for (const Stage& stage : task.definition.stages)
    work = work + element_count(stage.type.shape) * element_count(stage.reduce_shape);
  return work;
}

std::vector<Task> variants_of(const Task& task, const std::vector<Size>& sizes) {
  std::map<int64_t, Size> by_work;
  for (const Size& size : sizes) by_work.try_emplace(evaluate_extent(work_of(task), size), size);
  std::vector<Task> variants;
  for (const auto& [work, size] : by_work) {
    Task& variant = variants.emplace_back(task);
    variant.tuned_at = size;
    if (!work_of(task).as_integer())
      variant.key = to_string(task.kind) + "-" + sha256(task.key + describe_size(variant)).substr(0, 16);
  }
  return variants;
}

double work_at(const Program& program, const Size& size) {
  double work = 1;
  for (const Step& step : program.steps)
    work += static_cast<double>(evaluate_extent(work_of(program.tasks[step.task]), size));
  return work;
}

// A size under its dimension's step would be an empty tensor, with no work to time.
std::vector<Size> at_least_a_step(const Program& program, std::vector<Size> sizes) {
  for (const Expr& dim : program.dims) {
    for (Size& size : sizes) {
      if (size[dim->integer] > 0) size[dim->integer] = std::max(size[dim->integer], step_of(program, dim));
    }
  }
  return sizes;
}

}  // namespace

std::vector<Size> choose_sizes(const std::vector<Expr>& dims,
                               const std::map<std::string, std::vector<int64_t>>& named) {
  const auto is_free = [&](const Expr& dim) { return !named.contains(dim->name); };
  const auto least_of = [](const Expr& dim) { return std::max<int64_t>(dim->range.min, 1); };
  const auto widest = std::ranges::max_element(
      dims, {}, [&](const Expr& dim) { return is_free(dim) ? dim->range.max / least_of(dim) : 0; });
  std::vector<Size> sizes(1);
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    const int64_t least = least_of(*dim);
    const int64_t most = (*dim)->range.max;
    std::vector<int64_t> values = is_free(*dim) ? Size{least} : named.at((*dim)->name);
    if (is_free(*dim) && dim == widest)
      values = {std::max(most / 16, least), std::max(most / 4, least), most};
    values.erase(std::unique(values.begin(), values.end()), values.end());
    std::vector<Size> longer;
    for (const Size& size : sizes) {
      for (const int64_t value : values) longer.emplace_back(size).push_back(value);
    }
    if (longer.size() > kMostSizes)
      throw bad_input("--dim names more than " + std::to_string(kMostSizes) +
                      " combinations of sizes to tune at");
    sizes = std::move(longer);
  }
  for (auto dim = dims.begin(); dim != dims.end(); ++dim) {
    if (is_free(*dim) && dim != widest)
      sizes.emplace_back(Size(sizes[0]))[(*dim)->integer] = (*dim)->range.max;
  }
  return sizes;
}

int64_t step_of(const Program& program, const Expr& dim) {
  for (const ProgramPort& input : program.inputs) {
    for (const Expr& extent : input.type.shape) {
      if (extent->op == Op::sum && depends_on(extent, dim)) return extent->numbers[0];
    }
  }
  return 1;
}

Program tune_at(Program program, const std::vector<Size>& sizes) {
  program.sizes = at_least_a_step(program, sizes);
  const std::vector<Size> as_chosen = program.sizes;
  std::ranges::sort(program.sizes, {},
                    [&](const Size& size) { return std::pair(work_at(program, size), size); });
  std::vector<Task> tasks;
  std::vector<int64_t> starts{0};
  for (const Task& task : program.tasks) {
    std::ranges::move(variants_of(task, as_chosen), std::back_inserter(tasks));
    starts.push_back(std::ssize(tasks));
  }
  program.tasks = std::move(tasks);
  for (Step& step : program.steps) {
    step.variants = starts[step.task + 1] - starts[step.task];
    step.task = starts[step.task];
  }
  return program;
}

Expr choose_variant(const Program& program, const Step& step) {
  const Expr work = work_of(program.tasks[step.task]);
  const auto root_at = [&](int64_t variant) {
    return std::sqrt(static_cast<double>(evaluate_extent(work, program.tasks[step.task + variant].tuned_at)));
  };
  Expr variant = 0;
  for (int64_t next = 1; next < step.variants; ++next)
    variant = select(work > static_cast<int64_t>(root_at(next - 1) * root_at(next)), next, variant);
  return variant;
}

std::vector<double> weigh_tasks(const Program& program) {
  std::vector<double> weights(program.tasks.size());
  for (const Size& size : program.sizes) {
    const double weight = work_at(program, program.sizes.back()) / work_at(program, size) /
                          static_cast<double>(program.sizes.size());
    for (const Step& step : program.steps)
      weights[step.task + evaluate_extent(choose_variant(program, step), size)] += weight;
  }
  return weights;
}

}  // namespace hone
