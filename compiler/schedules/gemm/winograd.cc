// The result is cut into squares of 2x2 or 4x4 pixels. Each takes one product at each of 16 or 36 points,
// where the plain sum takes 36 or 144. The weights are transformed at build time.
//
//   for each block of squares
//     factors[point, square, channel] = transform(data)
//     for each panel of output channels
//       for each point: products[point, square, column] = factors[point] x weights[panel, point]
//       result = epilogue(transform(products))
//
// The parts share the blocks. Where there are too few, they share the transform of all the data in a phase of
// its own, and then the panels. A last phase computes again, by the plain sum, each square that holds an
// outlier; see winograd_guard.h.
#include "compiler/schedules/gemm/winograd.h"

#include "compiler/schedules/gemm/padding.h"
#include "compiler/schedules/gemm/winograd_guard.h"
#include "compiler/schedules/vector/blocks.h"
#include "compiler/schedules/vector/long_sum.h"

namespace hone {
namespace {

constexpr DType kElement = DType::float32;
constexpr int64_t kBytes = 4;

Expr moved(const Expr& address, const Expr& elements) { return offset(address, elements, kBytes); }

// A matrix for each point, with a row for each square from `first` on.
struct Planes {
  Expr address;
  int64_t row_stride = 0;
  int64_t plane_stride = 0;
  Expr first = 0;

  Expr at(const Expr& point, const Expr& square, const Expr& column) const {
    return moved(address, point * plane_stride + (square - first) * row_stride + column);
  }
};

class WinogradKernel {
 public:
  WinogradKernel(const Task& task, const Machine& machine, const ContractionSchedule& schedule, int64_t side)
      : task_(task),
        machine_(machine),
        schedule_(schedule),
        transforms_(side),
        type_{kElement, static_cast<int>(machine.target.vector_bytes / kBytes)},
        width_(schedule.tile.columns),
        weights_(transforms_, schedule.lean_weights, width_),
        channels_(task.inputs[0].type.shape[1]),
        columns_(task.output.type.shape[1]),
        grid_(winograd_grid(task, side)),
        tiling_(element_count(grid_), schedule.tile.rows),
        blocks_(tiling_.tiles(), ceil_div(schedule.m_block, tiling_.height())->integer),
        chunks_(channels_, schedule.k_block, type_.lanes) {}

  Kernel emit() {
    kernel_.packings[1] = weights_.packing(task_.inputs[1]);
    const int64_t block_rows = blocks_.size * tiling_.height();
    const Expr panels = ceil_div(columns_, width_);
    products_ = add_planes(loop::local_parameter(), kernel_.local_bytes, block_rows, width_);
    margins_ =
        offset(loop::shared_parameter(), reserve(kernel_.shared_bytes, element_count(grid_) * kBytes), 1);
    const int64_t row_stride = in_odd_lines(channels_, kElement, machine_.target);

    const int64_t blocks = task_.typical(blocks_.count);
    if (blocks % machine_.threads == 0 || blocks >= int64_t{8} * machine_.threads) {
      factors_ = add_planes(loop::local_parameter(), kernel_.local_bytes, block_rows, row_stride);
      add_phase([&] {
        b_.share("block", blocks_.count, [&](const Expr& block) {
          factors_.first = b_.let(first_square(block));
          b_.loop("square", factors_.first, first_square(block + 1),
                  [&](const Expr& square) { transform_data(square); });
          b_.loop("panel", 0, panels, [&](const Expr& panel) { emit_panel(block, panel); });
        });
      });
    } else {
      factors_ = add_planes(loop::shared_parameter(), kernel_.shared_bytes, element_count(grid_), row_stride);
      add_phase([&] {
        b_.share("square", element_count(grid_), [&](const Expr& square) { transform_data(square); });
      });
      add_phase([&] {
        b_.share("item", blocks_.count * panels,
                 [&](const Expr& item) { emit_panel(b_.let(item / panels), b_.let(item % panels)); });
      });
    }
    add_phase([&] {
      b_.share("square", element_count(grid_), [&](const Expr& square) { mend_if_unsafe(square); });
    });
    return std::move(kernel_);
  }

 private:
  int64_t points() const { return transforms_.points(); }

  Expr first_square(const Expr& block) const {
    return tiling_.first_row(min(block * blocks_.size, tiling_.tiles()));
  }

  Planes add_planes(const Expr& scratch, int64_t& scratch_bytes, const Expr& rows, int64_t row_stride) const {
    const int64_t plane_stride = in_odd_lines(rows * row_stride, kElement, machine_.target);
    return {offset(scratch, reserve(scratch_bytes, points() * points() * plane_stride * kBytes), 1),
            row_stride, plane_stride};
  }

  void add_phase(const loop::Builder::Block& body) {
    b_ = {};
    vectorizer_.emplace(b_, task_, machine_.target);
    zeros_ = add_zeros(b_, kernel_.local_bytes, channels_, type_);
    body();
    kernel_.phases.push_back(b_.finish());
  }

  void each_vector(const Expr& extent, const std::function<void(const Lanes&)>& body) {
    for_each_vector(b_, extent, {type_.lanes}, [&](const std::vector<Lanes>& group) { body(group[0]); });
  }

  // The image, and the square's first pixel in the result.
  Indices corner_of(const Expr& square) {
    const Indices at = unflatten(square, grid_);
    return {b_.let(at[0]), b_.let(at[1]) * transforms_.outputs(), b_.let(at[2]) * transforms_.outputs()};
  }

  // A line of the square of points starts at `first`, and moves by `step`.
  std::vector<Expr> load_line(const Planes& planes, const Expr& first, int64_t step, const Expr& square,
                              const Lanes& lanes) {
    std::vector<Expr> line;
    for (int64_t k = 0; k < points(); ++k)
      line.push_back(b_.let(load(type_, planes.at(first + k * step, square, lanes.first), false)));
    return line;
  }

  void store_line(const Planes& planes, const Expr& first, int64_t step, const Expr& square,
                  const Lanes& lanes, const std::vector<Expr>& line) {
    for (int64_t k = 0; k < std::ssize(line); ++k)
      b_.store(planes.at(first + k * step, square, lanes.first), line[k]);
  }

  // Down each column of pixels, and then along each row in place. A pixel in the padding reads `zeros_`.
  void transform_data(const Expr& square) {
    const Indices corner = corner_of(square);
    WinogradGuard guard(b_, task_, transforms_, type_, corner);
    guard.start();
    b_.loop("across", 0, points(), [&](const Expr& across) {
      guard.start_column();
      std::vector<Expr> pixels;
      for (int64_t down = 0; down < points(); ++down) {
        const Indices at{corner[0], 0, corner[1] + down, corner[2] + across};
        pixels.push_back(b_.let(pixel_or_zeros(task_, vectorizer_->memory_of(0), at, zeros_), "pixel"));
      }
      each_vector(channels_, [&](const Lanes& lanes) {
        std::vector<Expr> line;
        for (const Expr& pixel : pixels)
          line.push_back(b_.let(load(type_, moved(pixel, lanes.first), false, lanes.mask())));
        store_line(factors_, across, points(), square, lanes, transforms_.of_data(line));
        guard.see(line);
      });
      guard.end_column(across);
    });
    b_.loop("down", 0, points(), [&](const Expr& down) {
      each_vector(channels_, [&](const Lanes& lanes) {
        store_line(factors_, down * points(), 1, square, lanes,
                   transforms_.of_data(load_line(factors_, down * points(), 1, square, lanes)));
      });
    });
    b_.store(moved(margins_, square), guard.margin([&](int64_t point, const Lanes& lanes) {
      return load(type_, factors_.at(point, square, lanes.first), false);
    }));
  }

  void emit_panel(const Expr& block, const Expr& panel) {
    products_.first = b_.let(first_square(block));
    const auto emit_columns = [&](const Expr& columns) {
      b_.loop("group", 0, weights_.groups(), [&](const Expr& group) {
        b_.loop("chunk", 0, chunks_.count,
                [&](const Expr& chunk) { multiply(block, panel, group, chunk, columns); });
      });
      b_.loop("square", products_.first, first_square(block + 1),
              [&](const Expr& square) { finish(square, panel, columns); });
    };
    const Expr rest = columns_ % width_;
    b_.when(
        rest.is(0) ? boolean(true) : panel < columns_ / width_, [&] { emit_columns(width_); },
        [&] { emit_columns(rest); });
  }

  void multiply(const Expr& block, const Expr& panel, const Expr& group, const Expr& chunk,
                const Expr& columns) {
    const int64_t stride = weights_.channel_stride();
    const Expr start = chunk * chunks_.size;
    const Expr before = (panel * weights_.groups() + group) * channels_ + start;
    const Expr right = b_.let(moved(vectorizer_->memory_of(1).address, before * stride), "right");
    const int64_t tiles =
        std::clamp<int64_t>(task_.typical(tiling_.tiles()), 1, std::max<int64_t>(blocks_.size, 1));
    const int64_t sharers = weights_.points_in_group() * tiles;
    b_.loop("point", 0, weights_.points_in_group(), [&](const Expr& in_group) {
      const Expr point = group * weights_.points_in_group() + in_group;
      weights_.dispatch(b_, in_group, type_, [&](const WinogradWeights::Read& read) {
        for_each_tile(block, [&](const Expr& place, int64_t height, const RowTiling::RowAt& row_at) {
          RegisterTile tile(b_, height, ceil_div(columns, type_.lanes)->integer, type_);
          const Expr left = b_.let(factors_.at(point, row_at(0), start), "left");
          const Expr result = b_.let(products_.at(point, row_at(0), 0), "result");
          b_.when(chunk > 0, [&] { tile.load(result, width_); });
          tile.add_products(
              min(channels_ - start, chunks_.size), schedule_.unroll,
              [&](int64_t row, const Expr& step) {
                return load({kElement}, moved(left, (row_at(row) - row_at(0)) * factors_.row_stride + step),
                            false);
              },
              [&](int64_t vector, const Expr& step) {
                return read(moved(right, step * stride + vector * type_.lanes));
              },
              schedule_.prefetch
                  ? share_of_next(right, chunks_.size, stride * kBytes, sharers, in_group * tiles + place)
                  : Lookahead{});
          tile.store(result, width_);
        });
      });
    });
  }

  void for_each_tile(const Expr& block,
                     const std::function<void(const Expr&, int64_t, const RowTiling::RowAt&)>& body) {
    const Expr first = block * blocks_.size;
    b_.loop("tile", 0, min(tiling_.tiles() - first, blocks_.size), [&](const Expr& place) {
      tiling_.dispatch(b_, first + place,
                       [&](int64_t height, const RowTiling::RowAt& row_at) { body(place, height, row_at); });
    });
  }

  void finish(const Expr& square, const Expr& panel, const Expr& columns) {
    const Shape& shape = task_.output.type.shape;
    const Indices corner = corner_of(square);
    b_.loop("across", 0, points(), [&](const Expr& across) {
      each_vector(columns, [&](const Lanes& lanes) {
        store_line(products_, across, points(), square, lanes,
                   transforms_.of_products(load_line(products_, across, points(), square, lanes)));
      });
    });
    b_.loop("down", 0, min(shape[2] - corner[1], transforms_.outputs()), [&](const Expr& down) {
      each_vector(columns, [&](const Lanes& lanes) {
        const std::vector<Expr> line =
            transforms_.of_products(weights_.scaled(load_line(products_, down * points(), 1, square, lanes)));
        finish_row(corner, down, {type_.lanes, lanes.first + panel * width_, lanes.active}, line);
      });
    });
  }

  void finish_row(const Indices& corner, const Expr& down, const Lanes& channels,
                  const std::vector<Expr>& line) {
    for (int64_t across = 0; across < std::ssize(line); ++across) {
      b_.when(corner[2] + across < task_.output.type.shape[3], [&] {
        vectorizer_->finish(
            {{{corner[0], channels.index(), corner[1] + down, corner[2] + across}, channels, line[across]}});
      });
    }
  }

  // In a phase of its own, because beside the products its code would cost them registers.
  void mend_if_unsafe(const Expr& square) {
    b_.when(!(load({kElement}, moved(margins_, square), false) >= 0), [&] {
      const Indices corner = corner_of(square);
      WinogradGuard guard(b_, task_, transforms_, type_, corner);
      const Expr rows = min(task_.output.type.shape[2] - corner[1], transforms_.outputs());
      b_.loop("vector", 0, ceil_div(columns_, type_.lanes), [&](const Expr& vector) {
        const Expr first = vector * type_.lanes;
        const Expr panel = first / width_ * weights_.groups() * channels_ * weights_.channel_stride();
        const Expr weights =
            b_.let(moved(vectorizer_->memory_of(1).address, panel + first % width_), "weights");
        b_.loop("down", 0, rows, [&](const Expr& down) {
          finish_row(corner, down, {type_.lanes, first, max(columns_ - first, 1)},
                     guard.plain_row(down, vectorizer_->memory_of(0), zeros_, weights_, weights));
        });
      });
    });
  }

  const Task& task_;
  const Machine& machine_;
  const ContractionSchedule& schedule_;
  WinogradTransforms transforms_;
  Type type_;      // Of a vector.
  int64_t width_;  // Of a panel.
  WinogradWeights weights_;
  Expr channels_;
  Expr columns_;
  Shape grid_;
  RowTiling tiling_;
  Blocks blocks_;  // Of register tiles.
  Blocks chunks_;
  loop::Builder b_;
  std::optional<Vectorizer> vectorizer_;
  Kernel kernel_;
  Expr zeros_;
  Expr margins_;  // The guard's verdict on each square.
  Planes factors_;
  Planes products_;
};

}  // namespace

bool suits_winograd(const Task& task) {
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  return conv != nullptr && is_winograd_shaped(*conv, task.inputs[1].type) && task.inputs[1].constant &&
         !task.plain_sums && task.inputs[0].type.shape[1]->range.max <= kDeepestPlainProduct &&
         task.inputs[0].layout.strides[1].is(1);
}

Shape winograd_grid(const Task& task, int64_t side) {
  const Shape& shape = task.output.type.shape;
  return {shape[0], ceil_div(shape[2], side), ceil_div(shape[3], side)};
}

Expr winograd_squares(const Task& task, int64_t side) { return element_count(winograd_grid(task, side)); }

Kernel lower_winograd(const Task& task, const Machine& machine, const ContractionSchedule& schedule,
                      int64_t side) {
  return WinogradKernel(task, machine, schedule, side).emit();
}

}  // namespace hone
