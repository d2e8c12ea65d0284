// The plane family: depthwise convolutions whose input and output are planar (NCHW), vectorised along the
// width. A line is one row of a plane.
//
//   for each plane, tile of `tile` output lines, and `unroll` vectors of a line
//     for each input line that the tile reads, and each horizontal tap
//       load once, and accumulate into each of the tile's lines whose window includes that input line
//
// With a 3x3 kernel, a tile of 4 and an unroll of 1, a tile loads 6 x 3 input vectors for 36 multiply-adds.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {
namespace {

bool takes(const Task& task) {
  return task.kind == Kind::depthwise && suits_planes(task.anchor, task.inputs[0], task.inputs[1].type) &&
         task.output.layout.strides[3].is(1);
}

class PlaneKernel {
 public:
  PlaneKernel(const Task& task, const Target& target, const Schedule& schedule)
      : task_(task),
        window_(window_of(task.anchor)),
        dtype_(task.inputs[0].type.dtype),
        tile_(schedule[kTileLength]),
        walk_{static_cast<int>(schedule[kVectorWidth]), schedule[kUnroll]},
        vectorizer_(b_, task, target) {}

  Kernel emit() {
    const Shape& shape = task_.output.type.shape;
    b_.share("plane", shape[0] * shape[1], [&](const Expr& number) {
      const Indices plane{b_.let(number / shape[1]), b_.let(number % shape[1])};
      b_.loop("tile", 0, ceil_div(shape[2], tile_), [&](const Expr& tile) {
        // If the tile does not divide the height, the last tile overlaps the one before it.
        const Expr first = b_.let(min(tile * tile_, shape[2] - tile_));
        for_each_vector(b_, shape[3], walk_,
                        [&](const std::vector<Lanes>& group) { emit_tile(plane, first, group); });
      });
    });
    Kernel kernel;
    kernel.phases.push_back(b_.finish());
    return kernel;
  }

 private:
  void emit_tile(const Indices& plane, const Expr& first, const std::vector<Lanes>& group) {
    std::vector<Piece> outputs;
    for (int64_t line = 0; line < tile_; ++line) {
      for (const Lanes& lanes : group)
        outputs.push_back({{plane[0], plane[1], first + line, lanes.index()},
                           lanes,
                           b_.declare(integer(0, {dtype_, lanes.count}), "total")});
    }
    const Shape& data = task_.inputs[0].type.shape;
    const Shape& taps = task_.inputs[1].type.shape;
    for (int64_t down = 0; down < tile_ + taps[2]->integer - 1; ++down) {
      const Expr y = first + down - window_.pads_before[0];
      b_.when(y >= 0 && y < data[2], [&] {
        for (int64_t across = 0; across < taps[3]->integer; ++across) {
          for (size_t vector = 0; vector < group.size(); ++vector) {
            const Lanes& lanes = group[vector];
            const Expr x = lanes.index() + across - window_.pads_before[1];
            const Expr value = b_.let(vectorizer_.value(
                element_if(x >= 0 && x < data[3], 0, dtype_, {plane[0], plane[1], y, x}, 0), lanes));
            for (int64_t line = std::max<int64_t>(down - taps[2]->integer + 1, 0);
                 line <= std::min(down, tile_ - 1); ++line) {
              const Expr& accumulator = outputs[line * group.size() + vector].value;
              b_.assign(
                  accumulator,
                  fma(value, vectorizer_.value(element(1, dtype_, {plane[1], 0, down - line, across}), lanes),
                      accumulator));
            }
          }
        }
      });
    }
    vectorizer_.finish(outputs);
  }

  const Task& task_;
  const op::Window& window_;
  DType dtype_;
  int64_t tile_;
  VectorWalk walk_;
  loop::Builder b_;
  Vectorizer vectorizer_;
};

Space space(const Task& task, const Machine& machine) {
  const Shape& shape = task.output.type.shape;
  const std::vector<int64_t> tiles = at_most({1, 2, 3, 4, 7, 8}, shape[2]->range.min);
  const int64_t lanes = full_lanes(task, machine.target);
  Space space;
  space.add(kTileLength, {tiles, nearest(tiles, machine.target.vector_registers / 8)});
  add_vector_walk(space, shape[3], {widths_of(lanes, 2), lanes}, {{1, 2, 3, 4, 7}, 4});
  return space;
}

Kernel lower_planes(const Task& task, const Machine& machine, const Schedule& schedule) {
  return PlaneKernel(task, machine.target, schedule).emit();
}

}  // namespace

Family plane_family() { return {takes, space, lower_planes}; }

}  // namespace hone
