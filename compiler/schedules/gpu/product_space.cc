// The knobs of a GEMM on a GPU, and their defaults.
#include <algorithm>
#include <cmath>

#include "compiler/schedules/gpu/families.h"
#include "compiler/schedules/gpu/product.h"
#include "compiler/schedules/vector/long_sum.h"
#include "runtime/cuda/kernel.h"

namespace hone::gpu {
namespace {

constexpr auto kWarpTiles = std::to_array<TileShape>({{16, 32}, {32, 32}, {32, 64}, {64, 32}, {64, 64}});
constexpr auto kWarpGrids =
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

// The tiles that, times `unit`, are under twice the GEMM's rows and columns. The first tile's extents always
// pass.
std::vector<TileShape> filled(std::span<const TileShape> tiles, const GemmView& product, TileShape unit) {
  std::vector<TileShape> kept;
  for (const TileShape& tile : tiles) {
    const bool is_filled =
        (tile.rows == tiles[0].rows || tile.rows * unit.rows < 2 * product.rows->range.max) &&
        (tile.columns == tiles[0].columns || tile.columns * unit.columns < 2 * product.columns->range.max);
    if (is_filled) kept.push_back(tile);
  }
  return kept;
}

// The fewest splits of K. A long float sum is split to limit its rounding error (long_sum.h), into fewer and
// longer parts if their partial sums would take much memory.
int64_t least_splits(const Task& task, int64_t depth, int64_t results) {
  if (!is_float(task.definition.stages[0].type.dtype) || depth <= kDeepestPlainProduct) return 1;
  const int64_t wanted = ceil_div(depth, kDeepestPlainProduct / 2)->integer;
  return wanted <= kMostPartialTotals / results ? wanted : ceil_div(depth, 4 * kDeepestPlainProduct)->integer;
}

std::vector<int64_t> splits_of(const Task& task, const GemmView& product) {
  const int64_t results = element_count(task.output.type.shape)->range.max;
  const int64_t least = least_splits(task, product.depth->range.max, results);
  std::vector<int64_t> splits{least};
  for (const int64_t count : {2, 3, 4, 6, 8, 12, 16, 32}) {
    if (count > least && count * kLeastDepthOfASplit <= product.depth->range.max &&
        count * results <= kMostPartialTotals)
      splits.push_back(count);
  }
  return splits;
}

ProductSchedule parse(const Task& task, const Schedule& schedule) {
  const Numbers numbers = numbers_in(task);
  return {.warp_tile = schedule[kWarpTile],
          .warps = schedule[kWarps],
          .depth_bytes = schedule[kDepthBytes],
          .stages = schedule[kStages],
          .splits = schedule[kSplitK],
          .registers = schedule[kRegisters],
          .uses_tensor_cores = needs_tensor_cores(numbers) || schedule[kInstruction] == ByteInstruction::mma,
          .converts_first = schedule[kConvert] == Conversion::first,
          .fixup = schedule[kFixup],
          .epilogue = schedule[kEpilogue]};
}

Choices<Fixup> fixups_of(const GemmView& product, const Expr& steps, int64_t splits) {
  // With more splits than this, the last block takes longer to add them than a second launch would.
  constexpr int64_t kMostSplitsForOneBlock = 16;
  const Expr steps_of_block = ceil_div(steps, splits);
  if (steps_of_block == steps) {
    const bool may_stream = steps->range.max > 1 && splits == 1;
    return {may_stream ? std::vector{Fixup::none, Fixup::stream_k} : std::vector{Fixup::none}, Fixup::none};
  }
  const Expr tiles = product.batches * ceil_div(product.rows, kWarpTiles[0].rows) *
                     ceil_div(product.columns, kWarpTiles[0].columns);
  if (tiles->range.max > int64_t{2} * HONE_GPU_COUNTERS / splits) return {{Fixup::launch}};
  return {{Fixup::launch, Fixup::last_block},
          splits <= kMostSplitsForOneBlock ? Fixup::last_block : Fixup::launch};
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

  // These costs are cycles for one byte of K. Each access to shared memory takes an issue slot from a
  // multiply-add.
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

// `schedule` with the tiles and the split of K that have the fewest estimated cycles.
ProductSchedule likeliest_tiling(const Task& task, const Machine& machine, const Extents& extents,
                                 ProductSchedule schedule) {
  const GemmView product = product_on_gpu(task);
  const std::vector<int64_t> all_splits = splits_of(task, product);
  ProductSchedule best;
  double least = INFINITY;
  for (const TileShape& warp_tile : filled(kWarpTiles, product, {1, 1})) {
    for (const TileShape& warps : filled(kWarpGrids, product, kWarpTiles[0])) {
      for (const int64_t splits : all_splits) {
        std::tie(schedule.warp_tile, schedule.warps, schedule.splits) = std::tie(warp_tile, warps, splits);
        const TileShape tile = schedule.block_tile();
        // A default must never spill, whatever its epilogue, and however much goes through registers.
        if (warp_tile == kWarpTiles.back() || tile.rows + tile.columns > 2 * schedule.threads()) continue;
        const double cycles = cycles_of(extents, schedule, machine.threads);
        if (cycles < least) best = schedule;
        least = std::min(least, cycles);
      }
    }
  }
  return best;
}

Space space(const Task& task, const Machine& machine) {
  constexpr double kColumnsToRepayAConversion = 1024;
  const GemmView product = product_on_gpu(task);
  const Numbers numbers = numbers_in(task);
  const int64_t element_bytes = size_of(staged_dtype(numbers));
  const auto typical = [&](const Expr& extent) { return static_cast<double>(task.typical(extent)); };
  const Extents extents{typical(product.batches), typical(product.rows), typical(product.columns),
                        typical(product.depth * element_bytes)};
  const bool copies = has_async_copies(machine.target);
  const bool has_byte_mma = numbers == Numbers::bytes && copies;
  const ProductSchedule best =
      likeliest_tiling(task, machine, extents,
                       {.depth_bytes = extents.depth_bytes > 32 ? 64 : 32,
                        .uses_tensor_cores = parse(task, {}).uses_tensor_cores || has_byte_mma});
  const auto steps_of_block = [&](int64_t depth_bytes, int64_t splits) {
    return ceil_div(ceil_div(product.depth, depth_bytes / element_bytes), splits);
  };

  Space space;
  space.add(kWarpTile, {filled(kWarpTiles, product, {1, 1}), best.warp_tile});
  space.add(kWarps, {filled(kWarpGrids, product, kWarpTiles[0]), best.warps});
  space.add(kDepthBytes, {{32, 64, 128}, best.depth_bytes});
  space.add(kSplitK, given(kDepthBytes), [&](int64_t depth_bytes) {
    return distinct(Counts{splits_of(task, product), best.splits}, [&](int64_t splits) {
      return steps_of_block(depth_bytes, splits).as_integer().value_or(-splits);
    });
  });
  space.add(kStages, given(kDepthBytes, kSplitK), [&](int64_t depth_bytes, int64_t splits) {
    return Counts{at_most({2, 3, 4}, copies ? steps_of_block(depth_bytes, splits)->range.max + 1 : 2), 3};
  });
  space.add(kFixup, given(kDepthBytes, kSplitK), [&](int64_t depth_bytes, int64_t splits) {
    return fixups_of(product, steps_of_block(depth_bytes, 1), splits);
  });
  space.add(kRegisters, given(kWarps), [&](TileShape warps) {
    return distinct(Counts{{128, 168, 255}, 255}, [&](int64_t registers) {
      return ProductSchedule{.warps = warps, .registers = registers}.resident_blocks();
    });
  });
  if (has_byte_mma)
    space.add(kInstruction, {{ByteInstruction::mma, ByteInstruction::dp4a}, ByteInstruction::mma});
  // Storing from registers, four threads write eight adjacent elements, which fill a 32-byte sector only if
  // an element has four bytes.
  const Epilogue likelier =
      size_of(task.output.type.dtype) < 4 && extents.columns > 8 ? Epilogue::shared : Epilogue::registers;
  space.add(kEpilogue, given(kFixup, kInstruction), [&](Fixup fixup, ByteInstruction instruction) {
    const bool has_fragments = needs_tensor_cores(numbers) || instruction == ByteInstruction::mma;
    return has_fragments && fixup != Fixup::launch
               ? Choices<Epilogue>{{Epilogue::registers, Epilogue::shared}, likelier}
               : Choices<Epilogue>();
  });
  if (needs_rounding(task, 0, numbers) || needs_rounding(task, 1, numbers)) {
    const bool repays = std::min(extents.rows, extents.columns) >= kColumnsToRepayAConversion;
    space.add(kConvert, {{Conversion::on_the_way, Conversion::first},
                         repays ? Conversion::first : Conversion::on_the_way});
  }
  return space;
}

Kernel lower_schedule(const Task& task, const Machine& machine, const Schedule& schedule) {
  return lower_product(task, machine, numbers_in(task), parse(task, schedule));
}

}  // namespace

Family product_family() { return {takes, space, lower_schedule}; }

}  // namespace hone::gpu
