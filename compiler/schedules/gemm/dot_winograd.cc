// Winograd's algorithm in integers, where it is exact. A square of 2x2 or 3x3 pixels takes one product at
// each of 16 or 25 points, and not 36 or 81.
//
// The weights' transform is scaled to whole numbers, so a result comes out 4 or 36 times too large, and may
// have wrapped on the way. Nine has an inverse modulo 2^32, and the sum leaves room for the four.
//
//   stage the data with its padding                                              (a phase of its own)
//   for each block of panels and block of squares                                (shared among the parts)
//     factors[point, square, channel] = transform(data)
//     for each panel
//       for each point: products[point, square, column] = factors[point] . weights[panel, point]
//       result = epilogue(transform(products))
#include "compiler/schedules/gemm/dot.h"
#include "compiler/schedules/gemm/dot_panels.h"
#include "compiler/schedules/gemm/winograd.h"
#include "compiler/schedules/vector/blocks.h"

namespace hone {
namespace {

using Matrix = std::vector<std::vector<int64_t>>;

// Four times the sum of 9 products of 255 by 255 for each of these fits an int32.
constexpr int64_t kMostChannels = 917;
constexpr int64_t kLeastChannels = 16;

struct Transforms {
  Matrix data;
  Matrix weights;
  Matrix result;
  int64_t inverse = 1;  // Of the odd part of the scale.
};

// At 0, 1, -1 and infinity, and for the larger squares at 2 as well.
Transforms transforms_for(int64_t side) {
  if (side == 2) {
    return {{{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}},
            {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}},
            {{1, 1, 1, 0}, {0, 1, -1, -1}}};
  }
  return {{{2, -1, -2, 1, 0}, {0, -2, -1, 1, 0}, {0, 2, -3, 1, 0}, {0, -1, 0, 1, 0}, {0, 2, -1, -2, 1}},
          {{3, 0, 0}, {-3, -3, -3}, {-1, 1, -1}, {1, 2, 4}, {0, 0, 6}},
          {{1, 1, 1, 1, 0}, {0, 1, -1, 2, 0}, {0, 1, 1, 4, 1}},
          0x38e38e39};
}

Expr combination(const std::vector<int64_t>& factors, const std::vector<Expr>& values) {
  Expr total = integer(0, values[0]->type);
  for (const bool adds : {true, false}) {
    for (size_t k = 0; k < factors.size(); ++k) {
      if (factors[k] != 0 && (factors[k] > 0) == adds)
        total = apply(adds ? Op::add : Op::sub, {total, values[k] * std::abs(factors[k])});
    }
  }
  return total;
}

// matrix x square x transposed matrix.
void transform(loop::Builder& b, const Matrix& matrix, const std::function<Expr(int64_t y, int64_t x)>& read,
               const std::function<void(int64_t y, int64_t x, const Expr&)>& write) {
  const int64_t size = std::ssize(matrix[0]);
  std::vector<std::vector<Expr>> columns(matrix.size());
  for (int64_t y = 0; y < size; ++y) {
    std::vector<Expr> row(size);
    for (int64_t x = 0; x < size; ++x) row[x] = b.let(read(y, x));
    for (size_t x = 0; x < matrix.size(); ++x) columns[x].push_back(b.let(combination(matrix[x], row)));
  }
  for (int64_t x = 0; x < std::ssize(matrix); ++x) {
    for (int64_t y = 0; y < std::ssize(matrix); ++y) write(y, x, combination(matrix[y], columns[x]));
  }
}

class DotWinogradKernel {
 public:
  DotWinogradKernel(const Task& task, const Target& target, const DotSchedule& schedule, int64_t side)
      : task_(task),
        target_(target),
        schedule_(schedule),
        product_(task, target),
        transforms_(transforms_for(side)),
        side_(side),
        span_(side + 2),
        words_(task.inputs[0].type.shape[1]->integer / 2),
        width_(schedule.tile.columns),
        type_{DType::int32, static_cast<int>(target.vector_bytes / kWordBytes)},
        tiling_(winograd_squares(task, side), schedule.tile.rows),
        blocks_(tiling_.tiles(), ceil_div(schedule.m_block, tiling_.height())->integer),
        row_words_(in_odd_lines(words_, DType::int32, target)),
        factor_plane_(in_odd_lines(blocks_.size * tiling_.height() * row_words_, DType::int32, target)),
        product_plane_(in_odd_lines(blocks_.size * tiling_.height() * width_, DType::int32, target)),
        vectorizer_(b_, task, target) {}

  Kernel emit() {
    staged_ =
        offset(loop::shared_parameter(),
               reserve(kernel_.shared_bytes, span_of(product_.left_layout, product_.left_shape) * 2), 1);
    kernel_.phases.push_back(stage_left(task_, product_, target_, staged_));
    pack_weights();
    factors_ = add_local_words(kernel_.local_bytes, span_ * span_ * factor_plane_);
    products_ = add_local_words(kernel_.local_bytes, span_ * span_ * product_plane_);
    totals_ = add_local_words(kernel_.local_bytes, side_ * side_ * width_);

    const Blocks panel_blocks(ceil_div(product_.columns, width_),
                              ceil_div(schedule_.n_block, width_)->integer);
    const Shape items{panel_blocks.count, blocks_.count};
    b_.share("item", element_count(items), [&](const Expr& item) {
      const Indices at = unflatten(item, items);
      const Expr first_tile = b_.let(at[1] * blocks_.size);
      const Expr tiles = b_.let(min(tiling_.tiles() - first_tile, blocks_.size));
      const Expr first = b_.let(tiling_.first_row(first_tile), "first");
      const Expr end = b_.let(tiling_.first_row(first_tile + tiles), "end");
      b_.loop("square", first, end, [&](const Expr& square) { transform_data(square, square - first); });
      for_each_panel(b_, product_.columns, width_, type_, b_.let(at[0] * panel_blocks.size),
                     panel_blocks.size, [&](const DotPanel& panel) {
                       b_.loop("point", 0, span_ * span_,
                               [&](const Expr& point) { multiply(panel, point, first_tile, tiles, first); });
                       b_.loop("square", first, end,
                               [&](const Expr& square) { finish(panel, square, square - first); });
                     });
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  // As [panel, point, word, column in the panel, channel in the word].
  void pack_weights() {
    const Operand& weights = task_.inputs[1];
    Definition& packing = kernel_.packings[1];
    packing.inputs = {{weights.type.dtype, {span_of(weights.layout, weights.type.shape)}}};
    const auto factor = [&](const Expr& point, int64_t tap) {
      Expr found = 0;
      for (int64_t row = 0; row < span_; ++row)
        found = select(equal(point, row), transforms_.weights[row][tap], found);
      return found;
    };
    packing.add(map_stage(
        {ceil_div(product_.columns, width_), span_, span_, words_, width_, 2}, [&](const Indices& i) {
          const Expr column = i[0] * width_ + i[4];
          Expr total = integer(0, {DType::int16});
          for (int64_t tap = 0; tap < 9; ++tap) {
            const Expr position = position_of(weights.layout, {column, i[3] * 2 + i[5], tap / 3, tap % 3});
            const Expr weight = element_if(column < product_.columns, 0, weights.type.dtype, {position}, 0);
            total = total + cast(DType::int16, weight) *
                                cast(DType::int16, factor(i[1], tap / 3) * factor(i[2], tap % 3));
          }
          return total;
        }));
  }

  // The image, and the square's first row and column.
  Indices corner_of(const Expr& square) {
    const Indices at = unflatten(square, winograd_grid(task_, side_));
    return {b_.let(at[0]), b_.let(at[1] * side_, "y"), b_.let(at[2] * side_, "x")};
  }

  // A square that hangs over the edge repeats the last pixels, which reach only results that are dropped.
  void transform_data(const Expr& square, const Expr& place) {
    const Indices corner = corner_of(square);
    const Shape& shape = product_.left_shape;
    std::vector<Expr> rows;
    std::vector<Expr> columns;
    for (int64_t k = 0; k < span_; ++k) {
      rows.push_back(b_.let(
          offset(staged_,
                 position_of(product_.left_layout, {corner[0], 0, min(corner[1] + k, shape[2] - 1), 0}), 2),
          "row"));
      columns.push_back(b_.let(min(corner[2] + k, shape[3] - 1) * shape[1], "column"));
    }
    const Expr to = b_.let(words_on(factors_, place * row_words_), "to");
    const int lanes = 2 * type_.lanes;
    b_.loop("vector", 0, ceil_div(2 * words_, lanes), [&](const Expr& vector) {
      const Type type{DType::int16, static_cast<int>(std::min<int64_t>(lanes, 2 * words_))};
      const Expr channel = b_.let(min(vector * lanes, 2 * words_ - type.lanes), "channel");
      transform(
          b_, transforms_.data,
          [&](int64_t y, int64_t x) { return load(type, offset(rows[y], columns[x] + channel, 2), true); },
          [&](int64_t y, int64_t x, const Expr& value) {
            b_.store(offset(to, 2 * (y * span_ + x) * factor_plane_ + channel, 2), value);
          });
    });
  }

  void multiply(const DotPanel& panel, const Expr& point, const Expr& first_tile, const Expr& tiles,
                const Expr& first) {
    const Expr right = b_.let(
        words_on(vectorizer_.memory_of(1).address, (panel.number * span_ * span_ + point) * words_ * width_),
        "right");
    b_.loop("tile", 0, tiles, [&](const Expr& place) {
      tiling_.dispatch(b_, first_tile + place, [&](int64_t height, const RowTiling::RowAt& row_at) {
        const Expr row = b_.let(row_at(0) - first, "row");
        const Expr left = b_.let(words_on(factors_, point * factor_plane_ + row * row_words_), "left");
        RegisterTile tile(b_, height, panel.vectors(), type_, Word::halves);
        tile.add_products(
            words_, schedule_.unroll,
            [&](int64_t k, const Expr& word) {
              return load({DType::int32}, words_on(left, k * row_words_ + word), false);
            },
            [&](int64_t vector, const Expr& word) {
              return load(type_, words_on(right, word * width_ + vector * type_.lanes), true);
            },
            schedule_.prefetch ? share_of_next(right, words_, width_ * kWordBytes, blocks_.size, place)
                               : Lookahead());
        tile.store(words_on(products_, point * product_plane_ + row * width_), width_);
      });
    });
  }

  void finish(const DotPanel& panel, const Expr& square, const Expr& place) {
    b_.loop("vector", 0, panel.vectors(), [&](const Expr& vector) {
      const Expr from = b_.let(words_on(products_, place * width_ + vector * type_.lanes), "from");
      transform(
          b_, transforms_.result,
          [&](int64_t y, int64_t x) {
            return load(type_, words_on(from, (y * span_ + x) * product_plane_), false);
          },
          [&](int64_t y, int64_t x, const Expr& value) {
            b_.store(words_on(totals_, (y * side_ + x) * width_ + vector * type_.lanes),
                     apply(Op::shift_right, {value * transforms_.inverse, 2}));
          });
    });
    const Indices corner = corner_of(square);
    const Shape& shape = task_.output.type.shape;
    b_.loop("y", 0, max(min(shape[2] - corner[1], side_), 1), [&](const Expr& y) {
      b_.loop("x", 0, max(min(shape[3] - corner[2], side_), 1), [&](const Expr& x) {
        panel.finish(
            b_, vectorizer_, task_.output.type.dtype, words_on(totals_, (y * side_ + x) * width_),
            [&](const Expr& column) { return Indices{corner[0], column, corner[1] + y, corner[2] + x}; });
      });
    });
  }

  const Task& task_;
  const Target& target_;
  const DotSchedule& schedule_;
  DotProduct product_;
  Transforms transforms_;
  int64_t side_;
  int64_t span_;   // Points along each side.
  int64_t words_;  // Of a pixel's channels.
  int64_t width_;  // Of a panel.
  Type type_;
  RowTiling tiling_;
  Blocks blocks_;  // Of tiles.
  int64_t row_words_;
  int64_t factor_plane_;  // Words from one point to the next.
  int64_t product_plane_;
  loop::Builder b_;
  Vectorizer vectorizer_;
  Kernel kernel_;
  Expr staged_;
  Expr factors_;
  Expr products_;
  Expr totals_;
};

}  // namespace

bool suits_dot_winograd(const Task& task, const DotProduct& product) {
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  const Operand& weights = task.inputs[1];
  if (conv == nullptr || product.word != Word::halves || product.direct || !weights.constant ||
      !static_extents(weights.type.shape))
    return false;
  const Shape& data = task.inputs[0].type.shape;
  const int64_t channels = weights.type.shape[1]->integer;
  return op::is_plain_3x3(*conv, weights.type.shape) && channels % 2 == 0 && channels >= kLeastChannels &&
         channels <= kMostChannels && static_extents({data.begin() + 1, data.end()});
}

Kernel lower_dot_winograd(const Task& task, const Target& target, const DotSchedule& schedule, int64_t side) {
  return DotWinogradKernel(task, target, schedule, side).emit();
}

}  // namespace hone
