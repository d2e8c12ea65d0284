// The knobs of a product on a GPU, and their defaults.
#include <algorithm>
#include <cmath>

#include "compiler/schedules/gpu/families.h"
#include "compiler/schedules/gpu/product.h"
#include "compiler/schedules/vector/long_sum.h"

namespace hone::gpu {
namespace {

constexpr auto kWarpTiles = std::to_array<TileShape>({{16, 32}, {32, 32}, {32, 64}, {64, 32}, {64, 64}});
constexpr auto kWarps =
    std::to_array<TileShape>({{1, 1}, {1, 2}, {2, 1}, {2, 2}, {1, 4}, {4, 1}, {2, 4}, {4, 2}});
constexpr int64_t kLeastDepthOfASplit = 32;
constexpr int64_t kMostPartialTotals = int64_t{1} << 24;

bool takes(const Task& task) {
  if (!numbers_of(task)) return false;
  const Stage& sum = task.definition.stages[0];
  return element_count(sum.reduce_shape)->range.min > 0 && element_count(sum.type.shape)->range.max > 0 &&
         reads_of(sum.body, 0).size() == 1 && reads_of(sum.body, 1).size() == 1;
}

Numbers numbers_in(const Task& task) { return numbers_of(task).value_or(Numbers::floats); }

// Those that are not more than twice what the extents need, and the first.
Knob tile_knob(std::string name, std::span<const TileShape> tiles, const Product& product, TileShape unit) {
  Knob knob{std::move(name), {}};
  for (const TileShape& tile : tiles) {
    const bool is_filled =
        (tile.rows == tiles[0].rows || tile.rows * unit.rows < 2 * product.rows->range.max) &&
        (tile.columns == tiles[0].columns || tile.columns * unit.columns < 2 * product.columns->range.max);
    if (is_filled) knob.values.emplace_back(to_string(tile));
  }
  return knob;
}

// Splits are the blocks of a long sum of floats. They are longer where their partial totals would take much
// memory.
int64_t least_splits(const Task& task, int64_t depth, int64_t results) {
  if (!is_float(task.definition.stages[0].type.dtype) || depth <= kDeepestPlainProduct) return 1;
  const int64_t wanted = ceil_div(depth, kDeepestPlainProduct / 2)->integer;
  return wanted <= kMostPartialTotals / results ? wanted : ceil_div(depth, 4 * kDeepestPlainProduct)->integer;
}

Space space(const Task& task, const Machine& machine) {
  const Product product = product_on_gpu(task);
  const Numbers numbers = numbers_in(task);
  const int64_t results = element_count(task.output.type.shape)->range.max;
  const int64_t least = least_splits(task, product.depth->range.max, results);
  std::vector<int64_t> splits{least};
  for (const int64_t count : {2, 3, 4, 6, 8, 12, 16, 32}) {
    if (count > least && count * kLeastDepthOfASplit <= product.depth->range.max &&
        count * results <= kMostPartialTotals)
      splits.push_back(count);
  }
  const bool copies = machine.target.capability >= 80;
  Space knobs{tile_knob("warp_tile", kWarpTiles, product, {1, 1}),
              tile_knob("warps", kWarps, product, kWarpTiles[0]),
              knob_of("split_k", splits),
              knob_of("depth_bytes", {32, 64, 128}),
              knob_of("stages", copies ? std::vector<int64_t>{2, 3, 4} : std::vector<int64_t>{2}),
              knob_of("registers", {128, 168, 255})};
  if (numbers == Numbers::bytes && copies) knobs.push_back({"instruction", {"mma", "dp4a"}});
  if (numbers == Numbers::tf32 || arithmetic_of(task.anchor) == op::Arithmetic::float16)
    knobs.push_back({"convert", {"inline", "first"}});
  return knobs;
}

ProductSchedule parse(const Task& task, const Schedule& schedule) {
  const Numbers numbers = numbers_in(task);
  return {.warp_tile = parse_tile(word_of(schedule, "warp_tile")),
          .warps = parse_tile(word_of(schedule, "warps")),
          .depth_bytes = number_of(schedule, "depth_bytes"),
          .stages = number_of(schedule, "stages"),
          .splits = number_of(schedule, "split_k"),
          .registers = number_of(schedule, "registers"),
          .uses_tensor_cores = numbers == Numbers::halves || numbers == Numbers::tf32 ||
                               has_value(schedule, "instruction", "mma"),
          .converts_first = has_value(schedule, "convert", "first")};
}

struct Extents {
  double batches, rows, columns, depth_bytes;
};

// A rough count of cycles, from the rates that NVIDIA gives for a multiprocessor of an A100.
double cycles_of(const Extents& extents, const ProductSchedule& schedule, int multiprocessors) {
  constexpr double kSharedBytesPerCycle = 128;
  constexpr double kL2BytesPerCycle = 32;
  constexpr double kLoadCycles = 400;
  constexpr double kLaunchCycles = 3000;
  constexpr double kBusyWarps = 8;
  const auto real = [](int64_t number) { return static_cast<double>(number); };
  const double rows = real(schedule.block_tile().rows);
  const double columns = real(schedule.block_tile().columns);
  const double warps = real(schedule.threads() / loop::kWarp);
  const double splits = real(schedule.splits);
  const double blocks =
      extents.batches * std::ceil(extents.rows / rows) * std::ceil(extents.columns / columns) * splits;
  const double turns = std::ceil(blocks / multiprocessors);
  const double steps = std::ceil(extents.depth_bytes / splits / real(schedule.depth_bytes));

  // Each is for a byte of k. Each read or write of shared memory takes a turn that a multiply-add would have
  // had.
  const double arithmetic = rows * columns / (schedule.uses_tensor_cores ? 2048 : 256);
  const double fragments =
      warps * real(schedule.warp_tile.rows + schedule.warp_tile.columns) / kSharedBytesPerCycle;
  const double step = real(schedule.depth_bytes) *
                      std::max(arithmetic + fragments + 2 * (rows + columns) / kSharedBytesPerCycle,
                               (rows + columns) / kL2BytesPerCycle);
  const double idleness = std::sqrt(std::max(kBusyWarps / (warps * turns), 1.0));
  const double adding =
      splits == 1 ? 0 : kLaunchCycles + 8 * blocks * rows * columns / kL2BytesPerCycle / multiprocessors;
  return (steps + 2) * std::max(turns * step * idleness, kLoadCycles) + adding;
}

Schedule guess(const Task& task, const Machine& machine) {
  constexpr double kColumnsToRepayAConversion = 1024;
  const Space knobs = space(task, machine);
  const Product product = product_on_gpu(task);
  const Numbers numbers = numbers_in(task);
  const auto typical = [&](const Expr& extent) { return static_cast<double>(task.typical(extent)); };
  const Extents extents{typical(product.batches), typical(product.rows), typical(product.columns),
                        typical(product.depth * size_of(staged_dtype(numbers)))};
  const bool converts = std::min(extents.rows, extents.columns) >= kColumnsToRepayAConversion;
  Schedule best = nearest_schedule(knobs, {{"depth_bytes", extents.depth_bytes > 32 ? 64 : 32},
                                           {"stages", 3},
                                           {"registers", 255},
                                           {"convert", converts ? "first" : "inline"}});
  double least = INFINITY;
  Schedule schedule = best;
  for (const KnobValue& warp_tile : knobs[0].values) {
    for (const KnobValue& warps : knobs[1].values) {
      for (const KnobValue& splits : knobs[2].values) {
        schedule["warp_tile"] = warp_tile;
        schedule["warps"] = warps;
        schedule["split_k"] = splits;
        const ProductSchedule choices = parse(task, schedule);
        const TileShape tile = choices.block_tile();
        // A default must never spill, whatever its epilogue, and however much goes through registers.
        if (choices.warp_tile == kWarpTiles.back() || tile.rows + tile.columns > 2 * choices.threads())
          continue;
        const double cycles = cycles_of(extents, choices, machine.threads);
        if (cycles < least) best = schedule;
        least = std::min(least, cycles);
      }
    }
  }
  return best;
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  return lower_product(task, machine.target, numbers_in(task), parse(task, schedule));
}

}  // namespace

Family product_family() { return {takes, space, guess, lower_schedule}; }

}  // namespace hone::gpu
