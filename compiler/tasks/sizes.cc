#include "compiler/tasks/sizes.h"

#include <algorithm>
#include <cmath>

#include "compiler/expr/rewrite.h"
#include "support/error.h"
#include "support/hash.h"

namespace hone {
namespace {

constexpr size_t kMostSizes = 16;

// A decoder is tuned for a prompt of kUsualPrompt tokens. Shorter runs, such as one token, are tuned with a
// KV cache of kUsualPositions.
constexpr int64_t kUsualPrompt = 128;
constexpr int64_t kUsualPositions = 512;

bool follows_others(const Program& program, const Expr& dim) {
  return std::ranges::count(program.relations, dim, &Relation::dimension) > 0;
}

double work_at(const Program& program, const Size& size) {
  double work = 1;
  for (const Step& step : program.steps)
    work += static_cast<double>(evaluate_extent(work_of(program.tasks[step.task]), size)) *
            repeats_of(program, step, size);
  return work;
}

Size completed(const Program& program, Size size) {
  double share = 0.5;
  for (const Expr& dim : program.dims) {
    // A size under its dimension's step would be an empty tensor, with no work to time.
    const int64_t step = step_of(program, dim);
    int64_t& value = size[dim->integer];
    if (value > 0) value = std::max(value / step, int64_t{1}) * step;
    if (!follows_others(program, dim) && !(program.context && dim == program.context->dimension))
      share *= static_cast<double>(value) / static_cast<double>(dim->range.max);
  }
  for (const Relation& relation : program.relations)
    size[relation.dimension->integer] = evaluate_extent(relation.value, size);
  for (const Expr& dim : program.found_dims)
    size.push_back(std::max(dim->range.min,
                            static_cast<int64_t>(std::ceil(share * static_cast<double>(dim->range.max)))));
  if (const std::optional<Context>& context = program.context) {
    const int64_t fresh = evaluate_extent(context->fresh, size);
    const bool is_prompt = fresh > 1 && fresh >= std::min(kUsualPrompt, context->fresh->range.max);
    size[context->dimension->integer] = is_prompt ? fresh : std::min(kUsualPositions, context->capacity());
  }
  return size;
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
    // A very small size is tuned too: with few rows a GEMM is bound by reading weights, and other schedules
    // win.
    if (is_free(*dim) && dim == widest && most / 64 >= std::max<int64_t>(least, 4))
      values.insert(values.begin(), most / 64);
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

void name_sizes_of_context(const Context& context, std::map<std::string, std::vector<int64_t>>& named) {
  const Range& fresh = context.fresh->range;
  if (fresh.min < fresh.max)
    named.try_emplace(context.fresh->name, Size{fresh.min, std::clamp(kUsualPrompt, fresh.min, fresh.max)});
  named[context.dimension->name] = {0};  // `tune_at` works it out.
}

int64_t step_of(const Program& program, const Expr& dim) {
  for (const ProgramPort& input : program.inputs) {
    for (const Expr& extent : input.type.shape) {
      if (extent->op == Op::sum && extent->numbers[0] > 1 &&
          extent == dim / extent->numbers[0] * extent->numbers[0])
        return extent->numbers[0];
    }
  }
  return 1;
}

Program tune_at(Program program, const std::vector<Size>& sizes) {
  program.sizes.clear();
  for (const Size& size : sizes) program.sizes.push_back(completed(program, size));
  if (sizes.size() > 1)
    std::ranges::sort(program.sizes, {},
                      [&](const Size& size) { return std::pair(work_at(program, size), size); });
  return program;
}

bool sets_extent_from_data(const Program& program, const Block& block) {
  return block.read && std::ranges::any_of(program.tasks, [&](const Task& task) {
           return depends_on(work_of(task), block.assignments[0].dimension);
         });
}

Program with_typical_extents(Program program) {
  for (Block& block : program.blocks) {
    if (sets_extent_from_data(program, block))
      block.assignments[0].value = program.sizes.back()[block.assignments[0].dimension->integer];
  }
  return program;
}

double repeats_of(const Program& program, const Step& step, const Size& size) {
  return static_cast<double>(std::max<int64_t>(evaluate_extent(program.blocks[step.block].repeats, size), 1));
}

std::vector<double> weigh_sizes(const Program& program) {
  const double most = work_at(program, program.sizes.back());
  std::vector<double> weights;
  for (const Size& size : program.sizes)
    weights.push_back(most / work_at(program, size) / static_cast<double>(program.sizes.size()));
  return weights;
}

Expr work_of(const Task& task) {
  Expr work = 0;
  for (const Stage& stage : task.definition.stages)
    work = work + element_count(stage.type.shape) * element_count(stage.reduce_shape);
  return work;
}

Task tuned_at(Task task, const Size& size, const std::vector<Size>& sizes) {
  const Expr work = work_of(task);
  task.tuned_at = *std::ranges::find(sizes, evaluate_extent(work, size),
                                     [&](const Size& other) { return evaluate_extent(work, other); });
  if (!work.as_integer())
    task.key = to_string(task.kind) + "-" + sha256(task.key + describe_size(task)).substr(0, 16);
  return task;
}

Task at_size(Task task, const Size& size) {
  const auto fix = [&](Expr& value) {
    value = rewrite(value, [&](const Expr& node) {
      return node->op == Op::dimension ? Expr(size[node->integer]) : node;
    });
  };
  for (Stage& stage : task.definition.stages) {
    std::ranges::for_each(stage.type.shape, fix);
    std::ranges::for_each(stage.reduce_shape, fix);
    fix(stage.body);
  }
  return task;
}

bool runs_at(const Step& step, const Size& size) {
  return !step.when.defined() || evaluate_extent(select(step.when, 1, 0), size) != 0;
}

std::vector<SizeVariant> variants_by_work(const Expr& work, const std::vector<Size>& sizes,
                                          std::span<const double> weights) {
  std::map<int64_t, SizeVariant> by_work;
  for (size_t k = 0; k < sizes.size(); ++k)
    by_work.try_emplace(evaluate_extent(work, sizes[k]), SizeVariant{sizes[k]}).first->second.weight +=
        weights[k];
  std::vector<SizeVariant> variants;
  double last_root = 0;
  for (auto& [amount, variant] : by_work) {
    const double root = std::sqrt(static_cast<double>(amount));
    if (!variants.empty()) {
      // The boundary between two neighbouring variants is the geometric mean of their work.
      variant.when = work > std::min(static_cast<int64_t>(last_root * root), amount - 1);
      Expr& before = variants.back().when;
      before = before.defined() ? before && !variant.when : !variant.when;
    }
    variants.push_back(std::move(variant));
    last_root = root;
  }
  return variants;
}

}  // namespace hone
