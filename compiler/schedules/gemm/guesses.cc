// The heuristics behind a GEMM's default schedule. The algorithm and the register tile are chosen by rough
// counts of cycles, and the block sizes (MC, KC) by what fits in L1 and L2.
//
// A convolution's `side` is the m of Winograd's F(m x m, r x r), and 1 means direct convolution. A larger
// side needs fewer multiplications but more bytes of weights. For a 3x3 window and each pair of channels:
//
//   side   multiplications per output   weights
//   1      9                            9
//   2      4                            16
//   4      2.25                         36
//
// So large images favour a large side, and small images with many channels a small side or `lean` (partly
// transformed) weights. "Pairs" are the algorithm of scaled/paired.h.
#include "compiler/schedules/gemm/guesses.h"

#include <algorithm>
#include <utility>

#include "compiler/schedules/families.h"
#include "compiler/schedules/gemm/byte_pairs.h"
#include "compiler/schedules/gemm/scaled/paired.h"
#include "compiler/schedules/gemm/scaled/strassen.h"
#include "compiler/schedules/gemm/winograd/kernel.h"

namespace hone {
namespace {

constexpr int64_t kAll = INT64_MAX;

// With fewer rows of A than this, a packed panel of B is used too few times to repay the packing.
constexpr int64_t kRowsToRepayPacking = 24;
// With more rows than this, the time to fetch each weight once is small beside the arithmetic on it.
constexpr int64_t kRowsToHideWeights = 256;
// With fewer rows than this, int8 weights stay 8-bit in memory and are widened again for each tile.
constexpr int64_t kRowsToRepayWideWeights = 16;

bool has_integers(const Task& task) { return arithmetic_of(task.anchor) == op::Arithmetic::widened; }

// The fraction of Winograd's points whose weights are not stored, but blended from the stored ones.
double blended_share(const Squares& squares, bool lean) {
  return lean ? 1 - 3.0 / static_cast<double>(squares.across.points()) : 0;
}

// A convolution's estimated cycles: the longer of its arithmetic and of reading its weights from memory, plus
// a quarter of the shorter, plus Winograd's transforms. Dynamic extents count at their largest, so that all
// sizes choose the same algorithm.
double cycles_of(const Task& task, const Target& target, int64_t side, bool lean) {
  constexpr double kWeightsPerCycle = 1;
  constexpr double kCyclesPerTransformedVector = 3;
  constexpr double kRowsInATile = 8;
  const auto most = [](const Expr& extent) { return static_cast<double>(extent->range.max); };
  const Shape& shape = task.inputs[1].type.shape;
  const std::optional<Squares> squares = side > 1 ? std::optional(Squares(task, side)) : std::nullopt;
  const double points = most(squares ? squares->points() : element_count({shape.begin() + 2, shape.end()}));
  const double rows = most(squares ? squares->count() : element_count(task.output.type.shape) / shape[0]);
  if (has_integers(task)) return rows * points * (squares ? 1.25 : 1);
  const double lanes = most(target.vector_bytes / size_of(DType::float32));
  const double weights = points * most(shape[0] * shape[1]);
  const double blended = squares ? blended_share(*squares, lean) : 0;
  // A blend takes two multiply-adds in each tile.
  const double arithmetic = rows * weights * (1 + 2 * blended / kRowsInATile) / (2 * lanes);
  const double transformed = squares ? points * rows * most(shape[0] + shape[1]) : 0;
  const double reading = weights * (1 - blended) / kWeightsPerCycle;
  return std::max(arithmetic, reading) + std::min(arithmetic, reading) / 4 +
         transformed / lanes * kCyclesPerTransformedVector;
}

bool can_be_lean(const Task& task, int64_t side) {
  if (side == 1 || has_integers(task)) return false;
  const Squares::Side across = Squares(task, side).across;
  return across.taps() == 3 && across.stride() == 1;
}

double least_cycles(const Task& task, const Target& target, int64_t side) {
  return std::min(cycles_of(task, target, side, false),
                  cycles_of(task, target, side, can_be_lean(task, side)));
}

}  // namespace

std::vector<int64_t> worthwhile_sides(const Task& task, const Target& target) {
  constexpr double kSlowest = 1.5;
  std::vector<int64_t> sides = winograd_sides(task, target);
  if (sides.empty()) return {};
  const double most = kSlowest * least_cycles(task, target, likeliest_side(task, target));
  std::erase_if(sides, [&](int64_t side) { return least_cycles(task, target, side) > most; });
  return sides;
}

// Winograd tiles of 8x8 points have several times the rounding error of the others, so they are never the
// default, and must pass a trial. The same holds for 8 points along one axis with many channels, where a
// shorter transform exists.
int64_t likeliest_side(const Task& task, const Target& target) {
  constexpr int64_t kLongLine = 8;
  constexpr int64_t kMostChannelsOfLongLines = 128;
  std::vector<int64_t> sides = winograd_sides(task, target);
  std::erase_if(sides, [&](int64_t side) {
    const Squares squares(task, side);
    const bool is_long = side > 2 && squares.down.points() / squares.down.stride() >= kLongLine;
    return squares.is_large() ||
           (is_long && task.inputs[1].type.shape[1]->range.max > kMostChannelsOfLongLines);
  });
  if (sides.empty()) return 1;
  sides.insert(sides.begin(), 1);
  return std::ranges::min(sides, {}, [&](int64_t side) { return least_cycles(task, target, side); });
}

bool are_pairs_worthwhile(const Task& task, const Target& target) {
  const int64_t side = likeliest_side(task, target);
  return suits_pairs(task, target) &&
         (side == 1 || 2 * least_cycles(task, target, 1) < 3 * least_cycles(task, target, side));
}

bool is_strassen_worthwhile(const Task& task, const Target& target) {
  return suits_strassen(task, target) && likeliest_side(task, target) == 1;
}

Choices<Weights> weight_formats(const Task& task, const Target& target, int64_t side) {
  if (can_be_lean(task, side)) {
    const bool lean = cycles_of(task, target, side, true) < cycles_of(task, target, side, false);
    return {{Weights::lean, Weights::whole}, lean ? Weights::lean : Weights::whole};
  }
  if (side > 1 || task.inputs[1].type.dtype != DType::int8 || !is_prepacked(task)) return {};
  const Operands operands(task, target);
  if (operands.instruction.word != Word::halves) return {};
  if (has_integers(task) && suits_byte_pairs(task))
    return {{Weights::bytes, Weights::wide, Weights::narrow}, Weights::bytes};
  return {{Weights::wide, Weights::narrow},
          task.typical(operands.rows) < kRowsToRepayWideWeights ? Weights::narrow : Weights::wide};
}

// Whether to use AMX. One tile multiplication costs as much as a few vector instructions even when it has one
// row or one step of K, so very small GEMMs stay on vectors.
bool wants_tiles(const Task& task, const Target& target) {
  constexpr int64_t kLeastRows = 4;
  constexpr int64_t kLeastSteps = 8;
  const GemmExtents extents = Operands(task, target).extents();
  return task.typical(extents.rows) >= kLeastRows && task.typical(extents.all_steps()) >= kLeastSteps;
}

bool wants_transposing(const Task& task, const Target& target) {
  const Operands operands(task, target);
  const int lanes = operands.instruction.accumulator.lanes;
  return task.typical(operands.columns) < lanes / 2 && task.typical(operands.rows) >= lanes;
}

// Whether to handle a convolution's padding inside the GEMM, and not in a padded copy of the input. Each tile
// then computes an address for each tap. Many channels repay that, and fewer do if the copy would not fit in
// the cache.
bool wants_folded_pad(const Task& task, const Target& target) {
  const TensorType& data = task.inputs[0].type;
  const bool is_large = task.typical(element_count(data.shape)) * size_of(data.dtype) >
                        std::max<int64_t>(2 * target.l2_bytes, 2 << 20);
  return task.inputs[1].type.shape[1]->range.min >=
         (is_large ? 16 : 64) * Operands(task, target).instruction.depth;
}

Form::Form(const Task& of_task, const Machine& on_machine, const GemmSchedule& so_far)
    : task(of_task),
      machine(on_machine),
      schedule(so_far),
      operands(task, machine.target, schedule.operands),
      instruction(operands.instruction),
      extents(schedule.side > 1 ? winograd_extents(task, Squares(task, schedule.side), instruction,
                                                   schedule.weights == Weights::lean)
                                : operands.extents()),
      rows(extents.planes() > 1 ? extents.rows : operands.rows),
      tiles(tiles_for(instruction, rows, extents.columns)),
      m(rows->range.max),
      n(extents.columns->range.max),
      row_bytes(std::max<int64_t>(task.typical(extents.all_steps()), 1) * instruction.step_bytes()),
      has_weights(task.inputs[operands.b_input].constant) {
  if (schedule.operands.strassen)
    std::erase_if(tiles, [&](const TileShape& tile) {
      return n % tile.columns != 0 || tile.columns > kMostScaledVectors * instruction.accumulator.lanes;
    });
  if (shares_packing(task, operands.b_input)) {
    // Both kinds of pairs take the same width.
    const int64_t pairs = std::exchange(instruction.pairs, instruction.pairs > 0 ? 2 : 0);
    const int64_t width = likeliest_tile().columns;
    instruction.pairs = pairs;
    std::erase_if(tiles, [&](const TileShape& tile) { return tile.columns != width; });
  }
  m = task.typical(rows);
  n = task.typical(extents.columns);
  fits_l2 = row_bytes * n <= machine.target.l2_bytes / 2;
  is_resident = has_weights && fits_l2 && (instruction.word || m > kRowsToHideWeights);

  for (const int64_t steps : {0, 1024, 768, 512, 384, 256, 192, 128, 96, 64}) {
    if (steps > 0 && instruction.word == Word::byte_pairs) break;
    const int64_t k_block = steps * instruction.depth;
    const Blocking cut(instruction, extents, {.tile = tiles[0], .k_block = k_block});
    const Expr run = cut.is_chunked ? cut.pieces.size : extents.steps;
    const Chunking own{
        k_block, cut.chunks->range.max, run->range.max,
        extents.steps.as_integer() && (extents.steps % max(run, 1)).is(0),
        cut.chunks->range.min > 1 && !cut.is_long && instruction.pairs == 0 && extents.planes() == 1};
    const bool is_new =
        chunkings.empty() || own.chunks != chunkings[0].chunks || own.run_steps != chunkings[0].run_steps;
    if (is_new) chunkings.insert(chunkings.begin(), own);
    // Of the values of `k_block` that cut K into the same chunks, only the smallest is kept.
    if (!is_new && chunkings[0].k_block != 0) chunkings[0] = own;
  }
}

const Form::Chunking& Form::chunking_of(int64_t k_block) const {
  return *std::ranges::find(chunkings, k_block, &Chunking::k_block);
}

const Form::Chunking& Form::chunking_within(int64_t depth) const {
  if (depth >= extents.all_steps()->range.max * instruction.depth) return chunkings.back();
  const Chunking* best = chunkings.data();
  for (const Chunking& chunking : chunkings) {
    if (chunking.k_block != 0 && chunking.k_block <= depth) best = &chunking;
  }
  return *best;
}

bool Form::prepares_a() const {
  return schedule.side > 1 || operands.packs_rows || instruction.word == Word::unsigned_bytes;
}

bool Form::packs_b_at_run_time() const {
  return !is_prepacked(task, operands.b_input) && (schedule.pack_b || instruction.word);
}

bool Form::can_prefetch() const {
  if (is_prepacked(task, operands.b_input)) return true;
  const std::vector<Expr>& strides = task.inputs[operands.b_input].layout.strides;
  return task.kind == Kind::matmul && !instruction.word && (strides.back().is(1) || strides.end()[-2].is(1));
}

bool Form::can_prefetch_a() const {
  return has_weights && operands.a_input == 0 && !operands.is_staged && operands.stride_along_k().is(1) &&
         m > kRowsToRepayPacking;
}

bool Form::can_prefetch_c() const { return has_weights && operands.a_input == 0 && m > 1; }

// The paired and Strassen GEMMs scale A in a separate pass, which has no arithmetic to hide cache misses.
bool Form::wants_prefetch_of(const Operand& operand) const {
  const TensorType& type = operand.type;
  return (instruction.pairs > 0 || schedule.operands.strassen) &&
         task.typical(element_count(type.shape)) * size_of(type.dtype) > machine.target.l2_bytes / 2;
}

double Form::cycles_with(TileShape tile) const {
  const bool lean = schedule.weights == Weights::lean;
  return cycles_for(instruction, tile, m, n,
                    lean ? 2 * blended_share(Squares(task, schedule.side), lean) : 0);
}

TileShape Form::likeliest_tile() const {
  return std::ranges::min(tiles, {}, [&](const TileShape& tile) { return cycles_with(tile); });
}

int64_t Form::likeliest_rows() const {
  const Target& target = machine.target;
  const int64_t in_l2 = target.l2_bytes / 2 / row_bytes;
  // Each of Winograd's blocks reads all the weights again, so it has at least enough rows to hide that.
  if (schedule.side > 1) {
    const int64_t square_bytes =
        extents.planes() * (row_bytes + 4 * std::min<int64_t>(n, 64));  // With its accumulators.
    return instruction.word ? 32 : std::max<int64_t>(target.l2_bytes / 2 / square_bytes, m <= 32 ? 32 : 24);
  }
  if (schedule.operands.strassen) return std::max<int64_t>(in_l2 / extents.planes(), 128);
  // Where all the weights stay in the cache, the rows stream past them a few at a time.
  if (is_resident) return std::max<int64_t>(target.l1_bytes / 2 / row_bytes, instruction.word ? 16 : 32);
  return std::max<int64_t>(in_l2, instruction.word ? 64 : 256);
}

int64_t Form::likeliest_depth(TileShape tile, LoopOrder order) const {
  const Target& target = machine.target;
  const int64_t in_l1 =
      std::max<int64_t>(target.l1_bytes * 3 / 4 / (tile.columns * size_of(instruction.element)), 256);
  if (order != LoopOrder::nkm) return in_l1;
  if (schedule.operands.strassen) return in_l1;
  // Reloading the accumulators for each chunk of K costs instructions that the paired GEMM cannot spare.
  if (instruction.pairs > 0) return target.l2_bytes / 4 / (tile.columns * size_of(instruction.element));
  if (schedule.side > 1) return schedule.weights == Weights::lean ? 64 : kAll;
  if (instruction.word || (has_weights && m <= tile.rows) || extents.steps->range.max < 64) return kAll;
  // With few rows the GEMM is bound by reading the weights, and short chunks spread their prefetches evenly.
  if (has_weights && m <= kRowsToHideWeights / 4) return 128;
  // A folded pad's addresses are worked out for each chunk, so chunks are as long as the cache allows.
  if (operands.folds_pad) return row_bytes * tile.columns <= target.l2_bytes / 4 ? kAll : 512;
  return in_l1;
}

bool Form::wants_packed_a() const {
  return operands.stride_along_k()->range.max > 1 && n > 2 * likeliest_tile().columns;
}

bool Form::wants_packed_b() const {
  const Indices corner(operands.outer_depth.size(), 0);
  const auto position = [&](int64_t column) {
    return position_of(task.inputs[operands.b_input].layout, operands.b_at(0, corner, 0, column));
  };
  return !(position(1) - position(0)).is(1) || m >= kRowsToRepayPacking;
}

// Whether the threads should share one transformed A. Otherwise, two threads that split a block of rows would
// each transform all of it.
bool Form::wants_shared_a() const {
  const int64_t rows_in_block = std::min(likeliest_rows(), std::max<int64_t>(m, 1));
  const int64_t blocks = task.typical(extents.batches) * ((m + rows_in_block - 1) / rows_in_block);
  return schedule.side > 1 && blocks % machine.threads != 0 && blocks < int64_t{8} * machine.threads;
}

bool Form::wants_prefetch(TileShape tile) const {
  if (extents.planes() > 1 && !instruction.word) return true;
  if (!has_weights) return !fits_l2;
  return m > tile.rows && !(is_resident && m > kRowsToHideWeights);
}

}  // namespace hone
