#include "compiler/schedules/gemm/winograd/weights.h"

#include <cmath>

namespace hone {
namespace {

constexpr int64_t kKeys = 3;  // Of lean weights.

// For an index from `begin` up to `end`.
Expr number_at(const Expr& index, int64_t begin, int64_t end, DType dtype,
               const std::function<double(int64_t)>& number_of) {
  const auto constant = [&](int64_t k) {
    return is_float(dtype) ? real(number_of(k)) : integer(std::llround(number_of(k)), {dtype});
  };
  Expr number = constant(begin);
  for (int64_t k = begin + 1; k < end; ++k) number = select(equal(index, k), constant(k), number);
  return number;
}

}  // namespace

TransformedWeights::TransformedWeights(Nest& nest, const Squares& squares, bool lean)
    : PackedWeights(nest, {.rows_in_step = lean ? kKeys : 1}), nest_(nest), squares_(squares), lean_(lean) {}

// The taps are gathered, transformed across, and then down.
Definition TransformedWeights::packing() const {
  const Operand& weights = nest_.task.inputs[1];
  const Squares::Side& down = squares_.down;
  const Squares::Side& across = squares_.across;
  const DType dtype = nest_.instruction.element;
  const int64_t depth = nest_.instruction.depth;
  const int64_t width = nest_.cut.width;
  const Expr& panels = nest_.cut.panels;
  const Expr& steps = nest_.extents.steps;
  Definition d{{{weights.type.dtype, {span_of(weights.layout, weights.type.shape)}}}};
  const int64_t taps =
      d.add(map_stage({panels, down.taps(), across.taps(), steps, width * depth}, [&](const Indices& i) {
        const Expr column = i[0] * width + i[4] / depth;
        const Indices at = squares_.tap_at(column, i[3] * depth + i[4] % depth, i[1], i[2]);
        return cast(dtype, element_if(column < weights.type.shape[0], 0, weights.type.dtype,
                                      {position_of(weights.layout, at)}, 0));
      }));
  const auto factor = [&](const Squares::Side& side, const Expr& point,
                          const std::function<Expr(int64_t)>& read) {
    Expr total = integer(0, {dtype});
    for (int64_t tap = 0; tap < side.taps(); ++tap)
      total = total + number_at(point, 0, side.points(), dtype, [&](int64_t p) {
                        return side.of_tap(p, tap);
                      }) * read(tap);
    return total;
  };
  const Shape line = lean_ ? Shape{steps, kKeys, width} : Shape{across.points(), steps, width * depth};
  const Shape rows{panels, down.taps(), line[0], line[1], line[2]};
  const int64_t lines = d.add(map_stage(rows, [&](const Indices& i) {
    const Expr point = lean_ ? select(equal(i[3], kKeys - 1), across.points() - 1, i[3]) : i[2];
    return factor(across, point,
                  [&](int64_t tap) { return d.at(taps, {i[0], i[1], tap, i[lean_ ? 2 : 3], i[4]}); });
  }));
  d.add(map_stage({panels, down.points(), element_count(line)}, [&](const Indices& i) {
    const Indices at = unflatten(i[2], line);
    return factor(down, i[1], [&](int64_t tap) { return d.at(lines, {i[0], tap, at[0], at[1], at[2]}); });
  }));
  return d;
}

void TransformedWeights::dispatch(const Site& site, const loop::Builder::Block& body) {
  if (!lean_) return body();
  loop::Builder& b = nest_.b;
  const Squares::Side& across = squares_.across;
  const int64_t last = across.points() - 1;
  const auto share = [&](int64_t key) {
    const Expr number = number_at(site.plane, 2, last, DType::float32, [&](int64_t point) {
      return across.share_in_point(point, key) / across.share_in_point(point, 1);
    });
    return b.let(broadcast(number, nest_.instruction.accumulator.lanes));
  };
  b.when(
      site.plane < 2 || equal(site.plane, last),
      [&] {
        key_ = b.let(min(site.plane, 2));
        body();
      },
      [&] {
        key_ = {};
        of_first_ = share(0);
        of_last_ = share(2);
        body();
      });
}

Expr TransformedWeights::read(const Site& site, int64_t vector, const Expr& step) {
  const auto stored = [&](const Expr& key) { return read_row(site, vector, step, key); };
  return key_.defined() ? stored(key_) : fma(stored(2), of_last_, fma(stored(0), of_first_, stored(1)));
}

std::vector<Expr> TransformedWeights::scaled(std::vector<Expr> line) const {
  for (int64_t point = 2; lean_ && point + 1 < std::ssize(line); ++point)
    line[point] = line[point] * real(squares_.across.share_in_point(point, 1), line[point]->type);
  return line;
}

std::vector<Expr> TransformedWeights::row_of_taps(const Expr& first_output, const Expr& channel,
                                                  const Expr& row) const {
  const Squares::Side& down = squares_.down;
  const Squares::Side& across = squares_.across;
  const Type type = nest_.instruction.accumulator;
  const int64_t width = nest_.cut.width;
  std::vector<Expr> taps(across.taps(), real(0, type));
  for (int64_t x = 0; x < across.taps(); ++x) {
    Expr factor = real(0, type);
    for (int64_t y = 0; y < down.taps(); ++y) {
      const int64_t group =
          lean_ ? down.key_point(y) : down.key_point(y) * across.points() + across.key_point(x);
      const Expr address = offset(address_of(0, first_output / width, group, channel),
                                  first_output % width + (lean_ ? x * width : 0), size_of(type.dtype));
      const Expr share =
          number_at(row, 0, down.taps(), type.dtype, [&](int64_t tap) { return down.share_in_tap(tap, y); });
      factor = fma(load(type, address, true), share, factor);
    }
    for (int64_t tap = 0; tap < across.taps(); ++tap) {
      if (const double share = across.share_in_tap(tap, x); share != 0)
        taps[tap] = fma(factor, real(share), taps[tap]);
    }
  }
  return taps;
}

}  // namespace hone
