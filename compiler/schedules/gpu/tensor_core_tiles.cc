// One mma adds to a 16x8 tile the product of 32 bytes of k. A fragment is 16 lines of a factor: four
// quarters, each of 8 lines by 16 bytes, of which lane 4 * g + t holds word t of line g.
#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {
namespace {

constexpr int64_t kLines = 16;  // Of a fragment.
constexpr int64_t kQuarterLines = 8;
constexpr Type kFragment{DType::int32, 4};

// A's quarters go down first, and B's along K first, because B's halves feed different tiles.
struct Quarter {
  Quarter(const Expr& number, bool is_left, const Expr& first_line, int64_t step)
      : line(first_line + (is_left ? number % 2 : number / 2) * kQuarterLines),
        chunk(2 * step + (is_left ? number / 2 : number % 2)) {}

  Expr line;
  Expr chunk;
};

Expr load_fragment(Phase& phase, const Panel& panel, bool is_left, const Expr& start, const Expr& line,
                   int64_t step) {
  const Expr lane = phase.grid.thread() % loop::kWarp;
  const Quarter own(lane / 8, is_left, line, step);
  if (panel.is_along_k)
    return gpu_operation(GpuOp::load_matrices, kFragment,
                         {panel.at(start, own.line + lane % 8, own.chunk * kVectorBytes)});
  if (size_of(panel.dtype) == 2)
    return gpu_operation(GpuOp::load_transposed_matrices, kFragment,
                         {panel.at(start, own.chunk * 8 + lane % 8, own.line * 2)});
  // No instruction transposes 32-bit words, so each is loaded where it belongs.
  std::vector<int64_t> offsets;
  for (int64_t number = 0; number < kFragment.lanes; ++number) {
    const Quarter quarter(number, is_left, 0, step);
    offsets.push_back((quarter.chunk * 4 * panel.pitch + quarter.line * 4)->integer);
  }
  return load(kFragment,
              offset(panel.at(start, lane % 4, (line + lane / 4) * 4), lane_list(DType::int32, offsets), 1),
              false);
}

}  // namespace

WarpTile tensor_core_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides) {
  const Expr lane = phase.grid.thread() % loop::kWarp;
  const Type type{numbers == Numbers::bytes ? DType::int32 : DType::float32, 4};
  const GpuOp mma = numbers == Numbers::bytes     ? GpuOp::multiply_bytes
                    : numbers == Numbers::tf32    ? GpuOp::multiply_tf32
                    : numbers == Numbers::bfloats ? GpuOp::multiply_bfloats
                                                  : GpuOp::multiply_halves;
  std::vector<Expr> tiles;
  std::vector<Totals> totals;
  for (int64_t row = 0; row < sides[0].lines; row += kLines) {
    for (int64_t column = 0; column < sides[1].lines; column += kQuarterLines) {
      tiles.push_back(phase.b.declare(integer(0, type), "total"));
      for (const int64_t half : {0, 1}) {
        totals.push_back({sides[0].first + row + half * kQuarterLines + lane / 4,
                          sides[1].first + column + lane % 4 * 2, slice_lanes(tiles.back(), 2 * half, 2)});
      }
    }
  }
  return {totals, tiles, 4, [=, &phase](const std::array<Expr, 2>& starts) {
            const Panel& panel = sides[0].panel;
            const int64_t chunks =
                panel.is_along_k ? panel.chunks : panel.strips * size_of(panel.dtype) / kVectorBytes;
            for (int64_t step = 0; step < chunks / 2; ++step) {
              std::array<std::vector<Expr>, 2> fragments;
              for (const size_t which : {0, 1}) {
                const Side& side = sides[which];
                for (int64_t line = 0; line < side.lines; line += kLines) {
                  const Expr words = phase.b.let(
                      load_fragment(phase, side.panel, which == 0, starts[which], side.first + line, step));
                  const bool rounds = numbers == Numbers::tf32 && !side.panel.is_rounded;
                  fragments[which].push_back(
                      rounds ? phase.b.let(gpu_operation(GpuOp::round_to_tf32, kFragment, {words})) : words);
                }
              }
              const auto across = std::ssize(fragments[1]) * 2;
              for (int64_t number = 0; number < std::ssize(tiles); ++number) {
                const Expr right = slice_lanes(fragments[1][number % across / 2], number % 2 * 2, 2);
                phase.b.assign(
                    tiles[number],
                    gpu_operation(mma, type, {tiles[number], fragments[0][number / across], right}));
              }
            }
          }};
}

}  // namespace hone::gpu
