// Packs the weights as rows.h describes. Their statistics are in float64, where no square of a
// float32 overflows or vanishes.
#include <cmath>

#include "compiler/schedules/gemm/formats.h"
#include "compiler/schedules/gemm/scaled/rows.h"

namespace hone {
namespace {

constexpr DType kFloat = DType::float32;
constexpr Type kWide{DType::float64};
constexpr int64_t kImplicitBit = 1 << 23;

// As powers of two: the sum of all squares beyond which nothing is scaled, the least mean square of a step
// beside the largest, and the least of a column.
constexpr int kMostSquares = 80;
constexpr int kLeastOfAStep = -32;
constexpr int kLeastOfAColumn = -120;

// A scaled weight below this counts as tiny. Trained layers have one in 500.
constexpr double kTiny = 1.0 / 512;

Expr wide(const Expr& value) { return cast(kWide.dtype, value); }

}  // namespace

Definition scaled_packing(const Task& task, const Operands& operands, const ScaledLayout& layout) {
  Definition d = packing_of_b(task, operands, layout.width, false);
  const Shape plain_shape = d.result().type.shape;
  const int64_t width = layout.width;
  const Expr panels = layout.panels;
  const Expr depth = operands.whole_depth();
  const Expr steps = layout.steps;
  const int64_t six = kStepsOfPairs;
  const auto weight = [&](const Expr& panel, const Expr& k, const Expr& column) {
    return d.at(1, unflatten((panel * depth + k) * width + column, plain_shape));
  };
  const auto square = [&](const Expr& panel, const Expr& k, const Expr& column) {
    return wide(weight(panel, k, column)) * wide(weight(panel, k, column));
  };
  // Each of these adds a stage, and gives a function that reads it.
  const auto add = [&](Stage stage) {
    return
        [&d, tensor = d.add(std::move(stage))](const auto&... indices) { return d.at(tensor, {indices...}); };
  };
  const auto of_each_column = [&](Reduction reduction, const Expr& terms, const auto& term) {
    return add(reduce_stage({panels, width}, reduction, {terms},
                            [&](const Indices& i, const Indices& r) { return term(i[0], r[0], i[1]); }));
  };
  const auto of_all_columns = [&](Reduction reduction, const auto& term) {
    return add(reduce_stage({}, reduction, {panels, width},
                            [&](const Indices&, const Indices& r) { return term(r[0], r[1]); }));
  };
  const auto inverse = [](const Expr& value) {
    return select(value > 0, integer(1, value->type) / value, 0);
  };

  const auto column_squares = of_each_column(Reduction::sum, depth, square);
  const auto all_squares = of_all_columns(Reduction::sum, column_squares);
  const Expr is_tame = all_squares() < real(std::ldexp(1, kMostSquares), kWide);
  const auto column_share =
      add(map_stage({panels, width}, [&](const Indices& i) { return inverse(column_squares(i[0], i[1])); }));
  const auto shares =
      add(reduce_stage({depth, width}, Reduction::sum, {panels}, [&](const Indices& i, const Indices& r) {
        return square(r[0], i[0], i[1]) * column_share(r[0], i[1]);
      }));
  const auto step_squares =
      add(reduce_stage({depth}, Reduction::sum, {width},
                       [&](const Indices& i, const Indices& r) { return shares(i[0], r[0]); }));
  const auto most_squares = add(reduce_stage(
      {}, Reduction::max, {depth}, [&](const Indices&, const Indices& r) { return step_squares(r[0]); }));
  // A step or a column of zeros has a scale of zero.
  const auto scale_for = [&](const Expr& mean_square, int least) {
    const Expr root = root_as_power_of_two(cast(kFloat, max(mean_square, real(std::ldexp(1, least), kWide))));
    return select(is_tame, select(mean_square > 0, root, 0), 1);
  };
  const auto step_scale = add(map_stage({layout.limits}, [&](const Indices& i) {
    const Expr scale = scale_for(step_squares(min(i[0], depth - 1)) * inverse(most_squares()), kLeastOfAStep);
    return select(i[0] < depth,
                  select(equal(i[0] % (2 * six), 5) || equal(i[0] % (2 * six), six + 1), -scale, scale), 0);
  }));
  const auto step_factor = add(map_stage({steps}, [&](const Indices& i) {
    return select(equal(step_scale(i[0]), 0), real(0), real(1) / step_scale(i[0]));
  }));
  const auto levelled = [&](const Expr& panel, const Expr& k, const Expr& column) {
    return select(k < depth, weight(panel, min(k, depth - 1), column) * step_factor(k), 0);
  };
  const auto levelled_squares = of_each_column(Reduction::sum, depth, [&](const auto&... at) {
    return wide(levelled(at...)) * wide(levelled(at...));
  });
  const auto column_scale = add(map_stage({panels, width}, [&](const Indices& i) {
    return scale_for(levelled_squares(i[0], i[1]) / wide(depth), kLeastOfAColumn);
  }));
  const auto column_factor =
      add(map_stage({panels, width}, [&](const Indices& i) { return inverse(column_scale(i[0], i[1])); }));
  const auto scaled = [&](const Expr& panel, const Expr& k, const Expr& column) {
    return levelled(panel, k, column) * column_factor(panel, column);
  };

  const auto pairs_at = [&](int64_t first) {
    return of_each_column(Reduction::sum, steps / six,
                          [&](const Expr& panel, const Expr& group, const Expr& column) {
                            return wide(scaled(panel, group * six + first, column)) *
                                   wide(scaled(panel, group * six + first + 1, column));
                          });
  };
  const auto first_pairs = pairs_at(0);
  const auto second_pairs = pairs_at(4);
  const auto tiny =
      of_each_column(Reduction::sum, depth, [&](const Expr& panel, const Expr& k, const Expr& column) {
        return cast(DType::int32,
                    apply(Op::abs, {scaled(panel, k, column)}) < real(kTiny) && !equal(step_factor(k), 0));
      });
  // The lowest bit that any of a column's significands has.
  const auto lowest_bit = of_each_column(Reduction::min, depth, [&](const auto&... at) {
    const Expr bits = apply(Op::bit_or, {bitcast(DType::int32, weight(at...)), kImplicitBit});
    return cast(kFloat, apply(Op::bit_and, {bits, -bits}));
  });
  const auto most_among_used = [&](const auto& of_column) {
    return of_all_columns(Reduction::max, [&](const Expr& panel, const Expr& column) {
      return select(column_scale(panel, column) > 0, cast(kFloat, of_column(panel, column)), 0);
    });
  };
  const auto most_tiny = most_among_used(tiny);
  const auto shortest = most_among_used(lowest_bit);
  // A product is exact if the two significands together have no more bits than one.
  const Expr needed_bits = bitcast(kFloat, cast(DType::int32, real(kImplicitBit) / max(shortest(), 1)) - 1);
  const Expr least_spread = select(is_tame, 2 * most_tiny() + 2, real(INFINITY));

  const auto tables = add(map_stage({layout.first_panel}, [&](const Indices& i) {
    const Expr row = max(i[0] - layout.columns, 0) / width;
    const Expr column = i[0] % width;
    const Expr panel = row / ScaledLayout::kTables;
    const Expr table = row % ScaledLayout::kTables;
    const Expr pairs = first_pairs(panel, column) + select(equal(table, 2), second_pairs(panel, column), 0);
    const Expr of_columns = select(equal(table, 0), column_scale(panel, column), -cast(kFloat, pairs));
    const Expr limit = select(equal(i[0], layout.limits), least_spread, needed_bits);
    return select(i[0] < layout.limits, step_scale(min(i[0], layout.limits - 1)),
                  select(i[0] < layout.columns, limit, of_columns));
  }));
  const int64_t table_rows = layout.first_panel / width;
  d.add(map_stage({table_rows + panels * steps, width}, [&](const Indices& i) {
    const Expr row = max(i[0] - table_rows, 0);
    return select(i[0] < table_rows, tables(min(i[0], table_rows - 1) * width + i[1]),
                  scaled(row / steps, row % steps, i[1]));
  }));
  return d;
}

}  // namespace hone
