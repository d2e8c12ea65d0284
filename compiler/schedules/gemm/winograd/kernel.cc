// Winograd convolution. F(4x4, 3x3) computes a square of 4x4 outputs with one multiplication at each of 36
// points, where direct convolution takes 144. So the convolution is a GEMM for each point. The input
// transform is the nest's source of A, and the output transform is its epilogue. The weights are transformed
// at build time.
//
//   for each block of squares
//     factors[point, square, channel] = transform(data)
//     for each panel of output channels
//       for each point: products[point, square, column] = factors[point] x weights[panel, point]
//       result = fused stages(transform(products))
//
// In floats, a last phase recomputes by direct convolution each square whose input has an outlier (guard.h).
#include "compiler/schedules/gemm/winograd/kernel.h"

#include "compiler/schedules/gemm/epilogue.h"
#include "compiler/schedules/gemm/sources.h"
#include "compiler/schedules/gemm/staging.h"
#include "compiler/schedules/gemm/winograd/guard.h"
#include "compiler/schedules/gemm/winograd/weights.h"

namespace hone {
namespace {

constexpr int64_t kSumBytes = 4;
constexpr int32_t kInverseOfNine = 0x38e38e39;  // Modulo 2^32.

using Place = std::function<Expr(const Expr& point, const Expr& first_lane)>;

void each_vector(loop::Builder& b, const Expr& extent, Type type,
                 const std::function<void(const Lanes&)>& body) {
  for_each_vector(b, extent, {type.lanes}, [&](const std::vector<Lanes>& group) { body(group[0]); });
}

// A line of the square of points starts at `first`, and moves by `step`.
struct Line {
  const Place& place;
  Expr first;
  int64_t step;
  const Lanes& lanes;

  std::vector<Expr> read(loop::Builder& b, Type type, int64_t count) const {
    std::vector<Expr> values;
    for (int64_t k = 0; k < count; ++k)
      values.push_back(b.let(load(type, place(first + k * step, lanes.first), false)));
    return values;
  }
  void write(loop::Builder& b, const std::vector<Expr>& values) const {
    for (int64_t k = 0; k < std::ssize(values); ++k) b.store(place(first + k * step, lanes.first), values[k]);
  }
};

class TransformedData : public SourceOfA {
 public:
  TransformedData(Nest& nest, const Operands& operands, const Squares& squares)
      : nest_(nest),
        operands_(operands),
        squares_(squares),
        type_{nest.instruction.element,
              static_cast<int>(nest.instruction.accumulator.lanes * nest.instruction.depth)},
        channels_(nest.task.inputs[0].type.shape[1]),
        row_stride_(in_odd_lines(channels_, type_.dtype, nest.target)),
        plane_stride_(in_odd_lines(nest.prepared_rows() * row_stride_, type_.dtype, nest.target)),
        factors_(nest.for_prepared_rows(squares.points() * plane_stride_ * size_of(type_.dtype))) {
    if (!is_float(type_.dtype)) {
      staged_ = stage_a(nest, operands);
      return;
    }
    image_.emplace(nest, channels_);
    margins_ = nest.shared(squares.count() * size_of(type_.dtype));
  }

  void start_phase() override {
    if (image_) image_->start_phase();
  }

  void prepare(const Site& block) override {
    nest_.b.loop("square", block.first_row, block.end_row,
                 [&](const Expr& square) { transform(block, square); });
  }

  Row row(const Site& site, const Expr& row) override {
    const Expr point = site.group * nest_.extents.planes_in_group + site.plane;
    const int64_t step_bytes = nest_.instruction.step_bytes();
    return {factors_, position(site, point, row) * size_of(type_.dtype) + site.run.first * step_bytes,
            step_bytes};
  }

  // The address of an input pixel. Integer inputs are read from a padded copy. A square that overhangs the
  // copy's edge repeats the last pixels, which affect only outputs that are dropped.
  Expr pixel(Indices at) const {
    if (image_) return image_->pixel(at).base;
    for (size_t axis = 2; axis < at.size(); ++axis) at[axis] = min(at[axis], operands_.shape_of_a[axis] - 1);
    return offset(staged_, position_of(operands_.layout_of_a, at), size_of(type_.dtype));
  }

  Expr margin_at(const Expr& square) const { return offset(margins_, square, size_of(type_.dtype)); }

 private:
  Expr position(const Site& block, const Expr& point, const Expr& square) const {
    return point * plane_stride_ + (square - block.origin) * row_stride_;
  }

  // The input transform of one square: down each column of pixels, and then along each row in place.
  void transform(const Site& block, const Expr& square) {
    loop::Builder& b = nest_.b;
    const int64_t width = squares_.across.points();
    const Squares::Corner corner = squares_.corner_of(b, square);
    const Place place = [&](const Expr& point, const Expr& channel) {
      return offset(factors_, position(block, point, square) + channel, size_of(type_.dtype));
    };
    std::optional<WinogradGuard> guard;
    if (image_) guard.emplace(b, squares_, type_);
    b.loop("across", 0, width, [&](const Expr& across) {
      if (guard) guard->start_column();
      std::vector<Expr> pixels;
      for (int64_t down = 0; down < squares_.down.points(); ++down)
        pixels.push_back(b.let(pixel(squares_.pixel_at(corner, down, across)), "pixel"));
      each_vector(b, channels_, type_, [&](const Lanes& lanes) {
        std::vector<Expr> column;
        for (const Expr& start : pixels) {
          const Expr address = offset(start, lanes.first, size_of(type_.dtype));
          column.push_back(b.let(load(type_, address, false, image_ ? lanes.mask() : Expr())));
        }
        Line{place, across, width, lanes}.write(b, squares_.down.of_data(column));
        if (guard) guard->see(column);
      });
      if (guard) guard->end_column(across);
    });
    b.loop("down", 0, width > 1 ? squares_.down.points() : 0, [&](const Expr& down) {
      each_vector(b, channels_, type_, [&](const Lanes& lanes) {
        const Line line{place, down * width, 1, lanes};
        line.write(b, squares_.across.of_data(line.read(b, type_, width)));
      });
    });
    if (guard) b.store(margin_at(square), guard->margin(corner));
  }

  Nest& nest_;
  const Operands& operands_;
  const Squares& squares_;
  Type type_;
  Expr channels_;
  int64_t row_stride_;
  int64_t plane_stride_;
  Expr factors_;
  std::optional<PaddedImage> image_;  // Of floats.
  Expr margins_;                      // The guard's verdict on each square.
  Expr staged_;                       // Of integers.
};

// One vector of output channels, along one row of a square.
void finish_outputs(Nest& nest, const Squares& squares, const Squares::Corner& corner, const Expr& down,
                    const Lanes& channels, const std::vector<Expr>& outputs) {
  for (int64_t across = 0; across < std::ssize(outputs); ++across) {
    nest.b.when(corner.x + across * squares.across.dilation < squares.across.extent, [&] {
      nest.vectorizer->finish(
          {{squares.at(corner, channels.index(), down, across), channels, outputs[across]}});
    });
  }
}

class TransformedProducts : public Epilogue {
 public:
  TransformedProducts(Nest& nest, const Squares& squares, const TransformedWeights& weights)
      : nest_(nest), squares_(squares), weights_(weights) {}

  void finish_tile(const Site& /*site*/, RegisterTile& tile, const Expr& room) override {
    tile.store(room, nest_.cut.width);
  }

  // Each point's GEMM prefetches one output pixel of each square.
  void prefetch(const Site& site) override {
    const Expr point = site.group * nest_.extents.planes_in_group + site.plane;
    const int64_t width = squares_.across.outputs();
    nest_.b.loop("square", 0, select(point < squares_.down.outputs() * width, site.height, 0),
                 [&](const Expr& place) {
                   const Squares::Corner corner = squares_.corner_of(nest_.b, site.row_at(place));
                   prefetch_row(nest_, site, [&](const Expr& column) {
                     return squares_.at(corner, column, point / width, point % width);
                   });
                 });
  }

  void finish_panel(const Site& site) override {
    nest_.b.loop("square", site.first_row, site.end_row,
                 [&](const Expr& square) { transform(site, square); });
  }

 private:
  // The output transform of one square: down each column of products in place, and then along each row.
  void transform(const Site& site, const Expr& square) {
    loop::Builder& b = nest_.b;
    const Type type = nest_.instruction.accumulator;
    const int64_t width = squares_.across.points();
    const Squares::Corner corner = squares_.corner_of(b, square);
    const Place place = [&](const Expr& point, const Expr& column) {
      return offset(nest_.sums_at(site, point, square), column, kSumBytes);
    };
    b.loop("across", 0, width, [&](const Expr& across) {
      each_vector(b, site.columns, type, [&](const Lanes& lanes) {
        const Line line{place, across, width, lanes};
        line.write(b, squares_.down.of_products(line.read(b, type, squares_.down.points())));
      });
    });
    b.loop("down", 0, squares_.down.outputs_from(corner.y), [&](const Expr& down) {
      each_vector(b, site.columns, type, [&](const Lanes& lanes) {
        const Line line{place, down * width, 1, lanes};
        std::vector<Expr> outputs = squares_.across.of_products(weights_.scaled(line.read(b, type, width)));
        if (is_float(type.dtype)) {
          return finish_outputs(nest_, squares_, corner, down,
                                {type.lanes, lanes.first + site.panel * nest_.cut.width, lanes.active},
                                outputs);
        }
        const int32_t inverse = squares_.down.scale() % 3 == 0 ? kInverseOfNine : 1;
        for (Expr& output : outputs) output = apply(Op::shift_right, {output * inverse, 2});
        line.write(b, outputs);
      });
      // Integers are narrowed several vectors at a time.
      b.loop("across", 0, is_float(type.dtype) ? 0 : squares_.across.outputs_from(corner.x),
             [&](const Expr& across) {
               finish_row(nest_, site, b.let(place(down * width + across, 0)),
                          [&](const Expr& column) { return squares_.at(corner, column, down, across); });
             });
    });
  }

  Nest& nest_;
  const Squares& squares_;
  const TransformedWeights& weights_;
};

// Direct convolution of one row of a square, for a vector of output channels.
std::vector<Expr> plain_row(Nest& nest, const Squares& squares, const TransformedData& data,
                            const TransformedWeights& weights, const Squares::Corner& corner,
                            const Expr& down, const Expr& first_output) {
  loop::Builder& b = nest.b;
  const Type type = nest.instruction.accumulator;
  std::vector<Expr> sums(squares.across.outputs());
  for (Expr& sum : sums) sum = b.declare(real(0, type), "plain");
  b.loop("tap", 0, squares.down.taps(), [&](const Expr& row) {
    std::vector<Expr> pixels;
    for (int64_t across = 0; across < squares.across.points(); ++across)
      pixels.push_back(
          b.let(data.pixel(squares.pixel_at(corner, down * squares.down.stride() + row, across)), "pixel"));
    b.loop("channel", 0, nest.extents.steps, [&](const Expr& channel) {
      std::vector<Expr> taps = weights.row_of_taps(first_output, channel, row);
      for (Expr& tap : taps) tap = b.let(tap);
      for (size_t across = 0; across < sums.size(); ++across) {
        Expr sum = sums[across];
        for (size_t tap = 0; tap < taps.size(); ++tap)
          sum = fma(load({type.dtype},
                         offset(pixels[across * squares.across.stride() + tap], channel, kSumBytes), false),
                    taps[tap], sum);
        b.assign(sums[across], sum);
      }
    });
  });
  return sums;
}

// Recomputes the squares that the guard rejected. This is a phase of its own, because inside the GEMM its
// code would take registers from the microkernel.
void mend_unsafe_squares(Nest& nest, const Squares& squares, TransformedData& data,
                         const TransformedWeights& weights) {
  loop::Builder& b = nest.b;
  const int lanes = nest.instruction.accumulator.lanes;
  data.start_phase();
  b.share("square", squares.count(), [&](const Expr& square) {
    b.when(!(load({DType::float32}, data.margin_at(square), false) >= 0), [&] {
      const Squares::Corner corner = squares.corner_of(b, square);
      b.loop("vector", 0, ceil_div(nest.extents.columns, lanes), [&](const Expr& vector) {
        const Expr first = vector * lanes;
        b.loop("down", 0, squares.down.outputs_from(corner.y), [&](const Expr& down) {
          finish_outputs(nest, squares, corner, down, {lanes, first, max(nest.extents.columns - first, 1)},
                         plain_row(nest, squares, data, weights, corner, down, first));
        });
      });
    });
  });
}

}  // namespace

GemmExtents winograd_extents(const Task& task, const Squares& squares, const Instruction& instruction,
                             bool lean) {
  const Shape& weights = task.inputs[1].type.shape;
  const int64_t in_group = lean ? squares.across.points() : 1;
  return {
      1,       squares.count(), weights[0], {}, weights[1] / instruction.depth, squares.points() / in_group,
      in_group};
}

Kernel lower_winograd(const Task& task, const Machine& machine, const GemmSchedule& schedule) {
  const bool lean = schedule.weights == Weights::lean;
  const Operands operands(task, machine.target);
  const Squares squares(task, schedule.side);
  Nest nest(task, machine, operands.instruction, winograd_extents(task, squares, operands.instruction, lean),
            schedule.nest);
  TransformedData data(nest, operands, squares);
  TransformedWeights weights(nest, squares, lean);
  TransformedProducts products(nest, squares, weights);
  Microkernel microkernel;
  nest.kernel.packings[1] = weights.packing();
  nest.emit(data, weights, microkernel, products);
  if (is_float(operands.instruction.element))
    nest.add_phase([&] { mend_unsafe_squares(nest, squares, data, weights); });
  return std::move(nest.kernel);
}

}  // namespace hone
