#include "compiler/schedules/vector/stage_loops.h"

#include <algorithm>
#include <optional>

#include "compiler/expr/rewrite.h"
#include "compiler/schedules/vector/long_sum.h"
#include "compiler/schedules/vector/transpose.h"

namespace hone {
namespace {

// With fewer rows than this, the threads split each row instead of taking whole rows.
constexpr int64_t kRowsToShare = 8;

// Some of a stage's axes, walked as one.
struct Run {
  AxisOrder axes;
  Shape shape;

  Expr length() const { return element_count(shape); }
  void spread(const Expr& position, Indices& indices) const {
    const Indices own = unflatten(position, shape);
    for (size_t k = 0; k < axes.size(); ++k) indices[axes[k]] = own[k];
  }
  void add(int64_t axis, const Stage& stage) {
    axes.push_back(axis);
    shape.push_back(stage.type.shape[axis]);
  }
};

struct Split {
  Run rows;
  Run vectors;
};

Split split_axes(const Stage& stage, const Layout& result, int64_t fused, int64_t skipped = -1) {
  Split split;
  const AxisOrder order = memory_order(result);
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    if (order[place] == skipped) continue;
    (place + fused < std::ssize(order) ? split.rows : split.vectors).add(order[place], stage);
  }
  return split;
}

void for_each_group(loop::Builder& b, const Stage& stage, const Split& split, VectorWalk walk,
                    const std::function<void(const Indices& row, const std::vector<Lanes>&)>& body) {
  walk.shared = split.rows.length()->range.max < kRowsToShare;
  const auto row = [&](const Expr& position) {
    Indices indices(stage.axes.size(), 0);
    split.rows.spread(position, indices);
    for_each_vector(b, split.vectors.length(), walk, [&](const auto& group) { body(indices, group); });
  };
  if (walk.shared) {
    b.loop("row", 0, split.rows.length(), row);
  } else {
    b.share("row", split.rows.length(), row);
  }
}

int64_t unit_axis(const Layout& layout) {
  return std::ranges::find(layout.strides, Expr(1)) - layout.strides.begin();
}

// Whether the stage is a plain copy whose source is contiguous along another axis than its result.
bool transposes(const Target& target, const Stage& stage, const std::function<Layout(int64_t)>& layout_of,
                const Layout& result, int64_t lanes) {
  const Expr& body = stage.body;
  if (stage.reduction != Reduction::none || body->op != Op::element || !body->args[0].is(1) || lanes < 4 ||
      !target.has_float_vectors || size_of(stage.type.dtype) != 4 ||
      Indices(body->args.begin() + 2, body->args.end()) != stage.axes) {
    return false;
  }
  const int64_t across = unit_axis(layout_of(body->integer));
  return across != unit_axis(result) && std::max(across, unit_axis(result)) < std::ssize(stage.axes);
}

void emit_transposition(loop::Builder& b, const Stage& stage, const Memory& source, const Memory& result,
                        int lanes) {
  const int64_t across = unit_axis(source.layout);
  const int64_t along = unit_axis(result.layout);
  for_each_group(b, stage, split_axes(stage, result.layout, 1, across), {lanes},
                 [&](const Indices& row, const auto& group) {
                   const auto matrix = [&](const Memory& memory, int64_t axis) {
                     return Matrix{offset(memory.address, position_of(memory.layout, row), 4),
                                   memory.layout.strides[axis]};
                   };
                   transpose_rows(b, matrix(source, along), matrix(result, across), group[0],
                                  stage.type.shape[across]);
                 });
}

// Whether the lanes' indices need a division by a dynamic extent, which HVX lacks.
bool must_be_scalar(const Target& target, const Stage& stage, const Layout& result, const Run& run) {
  if (target.has_float_vectors) return false;
  const Expr position = variable("position", {}, {0, std::max<int64_t>(run.length()->range.max - 1, 1)});
  Indices indices = stage.axes;
  run.spread(position, indices);
  bool divides = false;
  const auto look = [&](const Expr& node) {
    divides =
        divides || (node->op == Op::floor_div && !node->args[1].as_integer() && depends_on(node, position));
  };
  visit(substitute(stage.body, stage.axes, indices), look);
  visit(position_of(result, indices), look);
  return divides;
}

void reduce(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, Sums sums,
            std::vector<Piece>& pieces) {
  constexpr int64_t kMostUnrolledTaps = 49;
  const DType dtype = stage.type.dtype;
  const bool sums_floats = stage.reduction == Reduction::sum && is_float(dtype);
  const DType usual = sums_floats && size_of(dtype) < 4 ? DType::float32 : dtype;
  const Type wide{sums_floats && sums == Sums::wide ? DType::float64 : usual, pieces[0].lanes.count};
  std::vector<Expr> bodies;
  std::vector<Expr> accumulators;
  for (Piece& piece : pieces) {
    bodies.push_back(substitute(stage.body, stage.axes, piece.indices));
    piece.value = accumulators.emplace_back(b.declare(identity_of(stage.reduction, wide), "total"));
  }

  const auto step = [&](const Indices& r) {
    for (size_t v = 0; v < pieces.size(); ++v) {
      const Expr& accumulator = pieces[v].value;
      const Expr term =
          cast(wide.dtype, vectorizer.value(substitute(bodies[v], stage.reduce_axes, r), pieces[v].lanes));
      const bool fuses = sums == Sums::unrolled && sums_floats && term->op == Op::mul;
      b.assign(accumulator, fuses ? fma(term->args[0], term->args[1], accumulator)
                                  : combine(stage.reduction, accumulator, term));
    }
  };
  const Shape& extents = stage.reduce_shape;
  const std::optional<int64_t> taps = element_count(extents).as_integer();
  if (extents.empty() || (sums == Sums::unrolled && taps && *taps <= kMostUnrolledTaps)) {
    for (int64_t tap = 0; tap < *taps; ++tap) step(unflatten(tap, extents));
  } else {
    const auto longest =
        std::ranges::max_element(extents, {}, [](const Expr& extent) { return extent->range.max; }) -
        extents.begin();
    Shape others = extents;
    others[longest] = 1;
    LongSum sum(b, stage.reduction, accumulators, element_count(extents));
    for_each_index(b, others, [&](Indices r) {
      sum.for_each_block(extents[longest], 1, [&](const Expr& first, const Expr& size) {
        b.loop("r", 0, size, [&](const Expr& term) {
          r[longest] = first + term;
          step(r);
        });
      });
    });
    sum.finish();
  }
  for (Piece& piece : pieces) piece.value = cast(dtype, piece.value);
}

}  // namespace

void compute_pieces(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, Sums sums,
                    std::vector<Piece>& pieces) {
  if (stage.reduction != Reduction::none) return reduce(b, vectorizer, stage, sums, pieces);
  for (Piece& piece : pieces)
    piece.value = vectorizer.value(substitute(stage.body, stage.axes, piece.indices), piece.lanes);
}

Layout layout_of_stage(const Task& task, const Stage& stage) {
  const Shape& shape = stage.type.shape;
  if (shape.size() != task.output.type.shape.size()) return dense_layout(shape);
  return dense_layout(shape, memory_order(task.output.layout));
}

void for_each_index(loop::Builder& b, const Shape& shape, const std::function<void(const Indices&)>& body) {
  Indices indices(shape.size());
  const std::function<void(size_t)> nest = [&](size_t axis) {
    if (axis == shape.size()) return body(indices);
    b.loop("r", 0, shape[axis], [&](const Expr& index) {
      indices[axis] = index;
      nest(axis + 1);
    });
  };
  nest(0);
}

void emit_stage(loop::Builder& b, Vectorizer& vectorizer, const Stage& stage, const Memory& result,
                const StageSchedule& schedule) {
  const auto layout_of = [&](int64_t tensor) { return vectorizer.memory_of(tensor).layout; };
  if (transposes(vectorizer.target(), stage, layout_of, result.layout, schedule.lanes))
    return emit_transposition(b, stage, vectorizer.memory_of(stage.body->integer), result, schedule.lanes);
  const Split split = split_axes(stage, result.layout, schedule.fused_axes);
  const auto emit_group = [&](const Indices& row, const std::vector<Lanes>& group) {
    std::vector<Piece> pieces;
    for (const Lanes& lanes : group)
      split.vectors.spread(lanes.index(), pieces.emplace_back(Piece{row, lanes}).indices);
    compute_pieces(b, vectorizer, stage, schedule.sums, pieces);
    vectorizer.store(result, pieces);
  };
  const bool is_scalar = must_be_scalar(vectorizer.target(), stage, result.layout, split.vectors);
  for_each_group(b, stage, split, {is_scalar ? 1 : schedule.lanes, schedule.unroll}, emit_group);
}

StageWalk walk_of(const Task& task, const Target& target, const Stage& stage, int64_t fused, int64_t lanes) {
  const Layout result =
      &stage == &task.definition.result() ? task.output.layout : layout_of_stage(task, stage);
  const auto layout_of = [&](int64_t tensor) {
    const int64_t earlier = tensor - std::ssize(task.inputs);
    return earlier < 0 ? task.inputs[tensor].layout : layout_of_stage(task, task.definition.stages[earlier]);
  };
  if (transposes(target, stage, layout_of, result, lanes)) return {0, lanes};
  const Run run = split_axes(stage, result, fused).vectors;
  return {run.length()->range.max, lanes > 1 && must_be_scalar(target, stage, result, run) ? 1 : lanes};
}

int64_t fusable_axes(const Task& task, const Stage& stage, const Layout& result, int lanes) {
  // Only strides of 0 and 1 count. Otherwise even a vector within one row needs a division for its address.
  const auto stays_plain = [&](int64_t fused) {
    const Run run = split_axes(stage, result, fused).vectors;
    const Expr position = variable("position", {}, {0, std::max<int64_t>(run.length()->range.max, lanes)});
    Indices indices = stage.axes;
    run.spread(position, indices);
    bool plain = true;
    visit(substitute(stage.body, stage.axes, indices), [&](const Expr& node) {
      if (node->op != Op::element || node->integer >= std::ssize(task.inputs)) return;
      const Expr at =
          position_of(task.inputs[node->integer].layout, {node->args.begin() + 2, node->args.end()});
      const std::optional<Expr> stride = stride_along(at, position);
      plain = plain && stride && (stride->is(0) || stride->is(1));
    });
    return plain;
  };
  int64_t fused = 1;
  while (fused < std::ssize(stage.axes) && stays_plain(fused + 1)) ++fused;
  return fused;
}

}  // namespace hone
