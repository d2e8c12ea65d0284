// A warp's lanes stand in four rows of eight. Each reads shared memory by chunks of four words: four steps of
// k for one line, or four lines for one step. A word is a number, or four bytes.
#include "compiler/schedules/gpu/warp_tile.h"

namespace hone::gpu {
namespace {

constexpr int kWords = 4;
constexpr int64_t kWordBytes = 4;

// A thread's lines of one factor: runs of neighbours, between which those of the other lanes lie.
struct Share {
  Side side;
  Expr place;
  int64_t places = 0;

  int run() const { return side.panel.is_along_k ? 1 : kWords; }
  int64_t runs() const { return side.lines / places / run(); }
  Expr line_of(int64_t number) const { return side.first + (number * places + place) * run(); }

  // Each run's words, for each of a chunk's steps.
  std::array<std::vector<Expr>, kWords> read(loop::Builder& b, DType word, const Expr& start,
                                             const Expr& chunk) const {
    const auto fetch = [&](const Expr& strip, const Expr& words) {
      return b.let(load({word, kWords}, side.panel.at(start, strip, words * kWordBytes), false));
    };
    std::array<std::vector<Expr>, kWords> steps;
    for (int64_t number = 0; number < runs(); ++number) {
      const Expr along = side.panel.is_along_k ? fetch(line_of(number), chunk * kWords) : Expr();
      for (int k = 0; k < kWords; ++k)
        steps[k].push_back(along.defined() ? slice_lanes(along, k, 1)
                                           : fetch(chunk * kWords + k, line_of(number)));
    }
    return steps;
  }
};

Expr multiply_add(Numbers numbers, const Expr& left, const Expr& right, const Expr& total) {
  if (numbers == Numbers::bytes) return dot(Word::bytes, total, left, right);
  return numbers == Numbers::floats ? fma(left, right, total) : left * right + total;
}

}  // namespace

WarpTile thread_tiles(Phase& phase, Numbers numbers, const std::array<Side, 2>& sides) {
  constexpr int64_t kLanesInARow = 8;
  constexpr int64_t kUnrolledChunks = 4;
  loop::Builder& b = phase.b;
  const Expr lane = phase.grid.thread() % loop::kWarp;
  const Share rows{sides[0], lane / kLanesInARow, loop::kWarp / kLanesInARow};
  const Share columns{sides[1], phase.grid.thread() % kLanesInARow, kLanesInARow};
  const DType word = numbers == Numbers::floats ? DType::float32 : DType::int32;

  std::vector<Totals> totals;
  for (int64_t row = 0; row < rows.runs() * rows.run(); ++row) {
    for (int64_t column = 0; column < columns.runs(); ++column) {
      totals.push_back({rows.line_of(row / rows.run()) + row % rows.run(), columns.line_of(column),
                        b.declare(integer(0, {word, columns.run()}), "total")});
    }
  }
  std::vector<Expr> registers(totals.size());
  std::ranges::transform(totals, registers.begin(), &Totals::values);
  return {totals, registers, kLanesInARow, [=, &b](const std::array<Expr, 2>& starts) {
            const Panel& panel = rows.side.panel;
            b.unrolled("chunk", panel.is_along_k ? panel.chunks : panel.strips / kWords, kUnrolledChunks,
                       [&](const Expr& chunk, int64_t) {
                         const auto left = rows.read(b, word, starts[0], chunk);
                         const auto right = columns.read(b, word, starts[1], chunk);
                         for (int k = 0; k < kWords; ++k) {
                           for (int64_t number = 0; number < std::ssize(totals); ++number) {
                             const int64_t row = number / columns.runs();
                             const Expr& total = totals[number].values;
                             b.assign(total, multiply_add(
                                                 numbers,
                                                 slice_lanes(left[k][row / rows.run()], row % rows.run(), 1),
                                                 right[k][number % columns.runs()], total));
                           }
                         }
                       });
          }};
}

}  // namespace hone::gpu
