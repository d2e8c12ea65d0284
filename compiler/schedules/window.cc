// The window family: depthwise convolutions and pools, with vectors along the channels.
//
//   for each line of outputs (along the last spatial axis)
//     for each tile of `tile` outputs, for each `unroll` vectors of channels
//       for each line of the window that lies inside the data
//         for each output of the tile, for each tap: total = combine(total, data * weight)
//
// Neighbouring outputs share their loads. Only the tiles at a line's ends look out for its padding.
#include <algorithm>

#include "compiler/schedules/families.h"
#include "compiler/schedules/vectorizer.h"

namespace hone {
namespace {

// The last axis's taps are unrolled.
constexpr int64_t kMaxTaps = 16;

bool takes(const Task& task) {
  const bool depthwise = task.kind == "depthwise";
  if (!depthwise && (task.kind != "pool" || is_global_pool(task.anchor, task.inputs[0].type))) return false;
  const Stage& stage = task.definition.stages[0];
  const DType dtype = stage.type.dtype;
  const bool narrow_sum = stage.reduction == Reduction::sum && size_of(dtype) < 4;
  const std::optional<int64_t> taps = stage.reduce_shape.back().as_integer();
  return !narrow_sum && taps && *taps <= kMaxTaps && window_of(task.anchor).pads_before.back() <= kMaxTaps &&
         window_of(task.anchor).pads_after.back() <= kMaxTaps && stage.type.shape[1]->range.max > 1;
}

class WindowKernel {
 public:
  WindowKernel(const Task& task, const Target& target, const Schedule& schedule)
      : task_(task),
        stage_(task.definition.stages[0]),
        window_(window_of(task.anchor)),
        data_(task.inputs[0].type.shape),
        taps_(stage_.reduce_shape.end() - std::ssize(window_.strides), stage_.reduce_shape.end()),
        weighted_(task.kind == "depthwise"),
        tile_(number_of(schedule, "tile")),
        walk_{static_cast<int>(number_of(schedule, "vector_width")), number_of(schedule, "unroll")},
        vectorizer_(b_, task, target) {}

  Kernel emit() {
    if (weighted_ && task_.inputs[1].constant) pack_weights();
    Shape lines = stage_.type.shape;
    lines[1] = lines.back() = 1;
    b_.share("line", element_count(lines), [&](const Expr& line) {
      Indices indices = unflatten(line, lines);
      for (Expr& index : indices) index = b_.let(index);
      emit_line(indices);
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  // An integer weight is the lower half of a word, so that a dot product ignores the data's upper half.
  bool uses_words() const { return arithmetic_of(task_.anchor) == op::Arithmetic::widened; }
  Expr as_word(const Expr& weight) const {
    return uses_words() ? apply(Op::bit_and, {cast(DType::int32, weight), 0xffff}) : weight;
  }
  int64_t padding() const { return weighted_ ? std::get<op::Conv>(task_.anchor).padding : 0; }

  // Puts the channels innermost.
  void pack_weights() {
    const Operand& weights = task_.inputs[1];
    const Shape& shape = weights.type.shape;
    AxisOrder order = row_major_order(shape.size());
    std::ranges::rotate(order, order.begin() + 1);
    Shape packed(shape.begin() + 1, shape.end());
    packed.push_back(shape[0]);

    Definition& packing = kernel_.packings[1];
    packing.inputs = {{weights.type.dtype, {span_of(weights.layout, shape)}}};
    packing.add(map_stage(packed, [&](Indices i) {
      std::ranges::rotate(i, i.end() - 1);
      return as_word(packing.at(0, {position_of(weights.layout, i)}));
    }));
    vectorizer_.place(1, {vectorizer_.memory_of(1).address, dense_layout(shape, order)});
  }

  void emit_line(const Indices& line) {
    const Expr width = stage_.type.shape.back();
    const int64_t stride = window_.strides.back();
    const int64_t pad = window_.pads_before.back();
    const Expr reach = (taps_.back() - 1) * window_.dilations.back();
    // The outputs from `inner` up to `outer` have their whole window inside the data.
    const Expr inner = min(ceil_div(pad, stride), width);
    const Expr outer = max(min(ceil_div(data_.back() + pad - reach, stride), width), inner);

    const auto tiles = [&](const Expr& first, const Expr& count) {
      b_.loop("tile", 0, count,
              [&](const Expr& tile) { emit_tile(line, first + tile * tile_, tile_, false); });
      return first + count * tile_;
    };
    if (!width.as_integer() || !outer.as_integer()) {
      const auto single = [&](const Expr& x) { emit_tile(line, x, 1, true); };
      b_.loop("x", 0, inner, single);
      b_.loop("x", tiles(inner, (outer - inner) / tile_), width, single);
      return;
    }
    for (int64_t x = 0; x < width->integer;) {
      const int64_t count = x < inner->integer ? 0 : (outer->integer - x) / tile_;
      if (count > 0) {
        x = tiles(x, count)->integer;
      } else {
        emit_tile(line, x, std::min(tile_, width->integer - x), true);
        x += tile_;
      }
    }
  }

  // Loops over the window's taps along all axes but the last. Those in the padding are left out, unless it
  // counts.
  void for_each_window_line(const Indices& line, Indices taps,
                            const std::function<void(const Indices&, bool inside)>& body,
                            const Expr& inside = boolean(true)) {
    const size_t k = taps.size();
    if (k + 1 == taps_.size()) return b_.when(inside, [&] { body(taps, true); }, [&] { body(taps, false); });
    const Expr start = source_index(line[k + 2], 0, k);
    const int64_t dilation = window_.dilations[k];
    const Expr first = max(ceil_div(-start, dilation), 0);
    const Expr end = min(ceil_div(data_[k + 2] - start, dilation), taps_[k]);
    const bool all = padding() != 0;
    taps.emplace_back();
    b_.loop("tap", all ? 0 : first, all ? taps_[k] : end, [&](const Expr& tap) {
      taps.back() = tap;
      for_each_window_line(line, taps, body, all ? inside && tap >= first && tap < end : inside);
    });
  }

  Expr source_index(const Expr& output, const Expr& tap, size_t k) const {
    return output * window_.strides[k] - window_.pads_before[k] + tap * window_.dilations[k];
  }

  void accumulate(const Expr& total, const Expr& data, const Indices& taps, const Lanes& lanes) {
    if (!weighted_) return b_.assign(total, combine(stage_.reduction, total, data));
    Indices at{lanes.index(), 0};
    at.insert(at.end(), taps.begin(), taps.end());
    const Operand& weights = task_.inputs[1];
    const Expr weight = vectorizer_.value(
        weights.constant ? element(1, stage_.type.dtype, at) : as_word(element(1, weights.type.dtype, at)),
        lanes);
    b_.assign(total, uses_words()                  ? dot(Word::halves, total, data, weight)
                     : is_float(stage_.type.dtype) ? fma(data, weight, total)
                                                   : total + data * weight);
  }

  void add_tap(const Piece& output, const Indices& taps, bool on_line, bool guarded) {
    const DType dtype = stage_.type.dtype;
    Indices source = output.indices;
    for (size_t k = 0; k < taps.size(); ++k) source[k + 2] = source_index(source[k + 2], taps[k], k);
    const Expr inside =
        guarded && on_line ? source.back() >= 0 && source.back() < data_.back() : boolean(on_line);
    const auto add = [&](const Expr& data) {
      accumulate(output.value, vectorizer_.value(data, output.lanes), taps, output.lanes);
    };
    b_.when(
        inside, [&] { add(cast(dtype, element(0, task_.inputs[0].type.dtype, source))); },
        [&] {
          if (padding() != 0) add(integer(padding(), {dtype}));
        });
  }

  void emit_tile(const Indices& line, const Expr& first, int64_t count, bool guarded) {
    for_each_vector(b_, data_[1], walk_, [&](const std::vector<Lanes>& group) {
      std::vector<Piece> outputs;
      for (const Lanes& lanes : group) {
        for (int64_t x = 0; x < count; ++x) {
          const Expr identity = identity_of(stage_.reduction, {stage_.type.dtype, lanes.count});
          outputs.push_back({line, lanes, b_.declare(identity, "total")});
          outputs.back().indices[1] = lanes.index();
          outputs.back().indices.back() = first + x;
        }
      }
      for_each_window_line(line, {}, [&](Indices taps, bool on_line) {
        taps.emplace_back();
        for (const Piece& output : outputs) {
          for (int64_t tap = 0; tap < taps_.back()->integer; ++tap) {
            taps.back() = tap;
            add_tap(output, taps, on_line, guarded);
          }
        }
      });
      vectorizer_.finish(outputs);
    });
  }

  const Task& task_;
  const Stage& stage_;
  const op::Window& window_;
  const Shape& data_;
  Shape taps_;
  bool weighted_;
  int64_t tile_;
  VectorWalk walk_;
  loop::Builder b_;
  Vectorizer vectorizer_;
  Kernel kernel_;
};

Space space(const Task& task, const Machine& machine) {
  const int64_t width = task.output.type.shape.back()->range.max;
  std::vector<int64_t> tiles;
  for (const int64_t tile : {1, 2, 3, 4, 5, 6, 7, 8, 10, 14}) tiles.push_back(std::min(tile, width));
  const int64_t lanes = full_lanes(task, machine.target);
  return {knob_of("tile", tiles), knob_of("unroll", {1, 2, 3, 4}),
          knob_of("vector_width", {lanes / 2, lanes})};
}

// A tile's vectors together cover a cache line.
Schedule guess(const Task& task, const Machine& machine) {
  const int64_t unroll = machine.target.cache_line_bytes / machine.target.vector_bytes;
  return {{"tile", nearest_value(space(task, machine), "tile", unroll == 1 ? 7 : 4)},
          {"unroll", unroll},
          {"vector_width", full_lanes(task, machine.target)}};
}

Kernel lower_window(const Task& task, const Machine& machine, const Schedule& schedule) {
  return WindowKernel(task, machine.target, schedule).emit();
}

}  // namespace

Family window_family() { return {takes, space, guess, lower_window}; }

}  // namespace hone
