// The window family: depthwise convolutions and pools, vectorised along the channels. A tap is one position
// in the window.
//
//   for each block of `c_block` channels, and each line of outputs (along the last spatial axis)
//     for each tile of `tile` outputs, for each `unroll` vectors of channels
//       for each line of the window that lies inside the data
//         for each output of the tile, for each tap: accumulator = combine(accumulator, data * weight)
//
// Neighbouring outputs share their loads, and only the tiles at a line's ends check for padding. For a line
// of 10 outputs with 3 taps, a stride and pads of 1 and a tile of 4, the tiles 0..3 and 8..9 are checked. The
// tile 4..7 is not, and it loads 6 input vectors for 12 multiply-adds.
#include <algorithm>

#include "compiler/schedules/dsp_knobs.h"
#include "compiler/schedules/families.h"
#include "compiler/schedules/vector/long_sum.h"
#include "compiler/schedules/vector/vectorizer.h"

namespace hone {
namespace {

// The limit on the window's width, because the taps along the last axis are fully unrolled.
constexpr int64_t kMaxTaps = 16;

bool takes(const Task& task) {
  const bool depthwise = task.kind == Kind::depthwise;
  if (!depthwise && (task.kind != Kind::pool || is_global_pool(task.anchor, task.inputs[0].type)))
    return false;
  const Stage& stage = task.definition.stages[0];
  const DType dtype = stage.type.dtype;
  const bool narrow_sum = stage.reduction == Reduction::sum && size_of(dtype) < 4;
  const std::optional<int64_t> taps = stage.reduce_shape.back().as_integer();
  const bool long_sum = stage.reduction == Reduction::sum && dtype == DType::float32 &&
                        element_count(stage.reduce_shape)->range.max > kDepthOfABlock;
  return !narrow_sum && !long_sum && taps && *taps <= kMaxTaps &&
         window_of(task.anchor).pads_before.back() <= kMaxTaps &&
         window_of(task.anchor).pads_after.back() <= kMaxTaps && stage.type.shape[1]->range.max > 1;
}

// How a depthwise convolution of integers multiplies.
enum class Products : uint8_t {
  plain,
  words,   // A 16-bit dot product. Each weight's upper half is zero, which cancels the data's upper half.
  halves,  // A widening multiply of 16-bit operands.
  quads,   // The bytes of four taps are interleaved for one dot product.
};

Products products_of(const Task& task, const Target& target) {
  if (task.kind != Kind::depthwise || arithmetic_of(task.anchor) != op::Arithmetic::widened)
    return Products::plain;
  if (target.has_widening_multiply) return Products::halves;
  if (!target.has_float_vectors && !fits_hvx(task)) return Products::plain;
  const bool has_bytes =
      task.inputs[0].type.dtype == DType::uint8 && task.inputs[1].type.dtype == DType::int8;
  return !target.has_float_vectors && has_bytes && task.inputs[1].constant ? Products::quads
                                                                           : Products::words;
}

// Interleaves two vectors, taking `run` lanes from each in turn.
Expr interleave(const Expr& a, const Expr& b, int64_t run) {
  const int64_t lanes = a->type.lanes;
  std::vector<int64_t> order(2 * lanes);
  for (int64_t k = 0; k < 2 * lanes; ++k) order[k] = k / (2 * run) * run + k % run + k / run % 2 * lanes;
  return shuffle(a, b, std::move(order));
}

class WindowKernel {
 public:
  WindowKernel(const Task& task, const Target& target, const Schedule& schedule)
      : task_(task),
        stage_(task.definition.stages[0]),
        window_(window_of(task.anchor)),
        data_(task.inputs[0].type.shape),
        taps_(stage_.reduce_shape.end() - std::ssize(window_.strides), stage_.reduce_shape.end()),
        weighted_(task.kind == Kind::depthwise),
        products_(products_of(task, target)),
        tile_(schedule[kTileLength]),
        walk_{static_cast<int>(schedule[kVectorWidth]), schedule[kUnroll]},
        block_(schedule[kChannelBlock] > 0 ? Expr(schedule[kChannelBlock]) : data_[1]),
        vectorizer_(b_, task, target) {}

  Kernel emit() {
    if (weighted_ && task_.inputs[1].constant) is_float(stage_.type.dtype) ? pack_panels() : pack_weights();
    Shape lines = stage_.type.shape;
    lines[1] = lines.back() = 1;
    b_.loop("block", 0, block_ == data_[1] ? 1 : data_[1] / block_, [&](const Expr& block) {
      first_channel_ = block * block_;
      b_.share("line", element_count(lines), [&](const Expr& line) {
        Indices indices = unflatten(line, lines);
        for (Expr& index : indices) index = b_.let(index);
        emit_line(indices);
      });
    });
    kernel_.phases.push_back(b_.finish());
    return std::move(kernel_);
  }

 private:
  Expr as_stored(const Expr& weight) const {
    if (products_ == Products::words) return apply(Op::bit_and, {cast(DType::int32, weight), 0xffff});
    return products_ == Products::halves ? cast(DType::int16, weight) : weight;
  }
  int64_t padding() const { return weighted_ ? std::get<op::Conv>(task_.anchor).padding : 0; }

  // Constant float weights are packed in panels. A panel holds all the taps for one vector of channels, so
  // the weights are read sequentially.
  int64_t panel_width() const { return full_lanes(task_, vectorizer_.target()); }
  void pack_panels() {
    const Operand& weights = task_.inputs[1];
    const Expr channels = weights.type.shape[0];
    Definition& packing = kernel_.packings[1];
    packing.inputs = {{weights.type.dtype, {span_of(weights.layout, weights.type.shape)}}};
    packing.add(map_stage(
        {ceil_div(channels, panel_width()), element_count(taps_), panel_width()}, [&](const Indices& place) {
          Indices i = unflatten(place[1], taps_);
          i.insert(i.begin(), {place[0] * panel_width() + place[2], 0});
          return element_if(i[0] < channels, 0, weights.type.dtype, {position_of(weights.layout, i)}, 0);
        }));
    packed_weights_ = vectorizer_.memory_of(1).address;
  }

  Expr weight_in_panel(const Indices& taps, const Lanes& lanes) const {
    const Expr tap =
        lanes.first / panel_width() * element_count(taps_) + position_of(dense_layout(taps_), taps);
    const DType dtype = task_.inputs[1].type.dtype;
    return load({dtype, lanes.count},
                offset(packed_weights_, tap * panel_width() + lanes.first % panel_width(), size_of(dtype)),
                true);
  }

  // Packs constant integer weights with the channels innermost. For quads, each channel has four taps
  // together.
  void pack_weights() {
    const Operand& weights = task_.inputs[1];
    const bool in_quads = products_ == Products::quads;
    Shape shape = weights.type.shape;
    if (in_quads) shape.back() = ceil_div(shape.back(), 4);
    AxisOrder order = row_major_order(shape.size());
    std::ranges::rotate(order, order.begin() + 1);
    Shape packed(shape.begin() + 1, shape.end());
    packed.push_back(shape[0]);
    if (in_quads) packed.emplace_back(4);

    Definition& packing = kernel_.packings[1];
    packing.inputs = {{weights.type.dtype, {span_of(weights.layout, weights.type.shape)}}};
    packing.add(map_stage(packed, [&](const Indices& place) {
      Indices i(place.begin(), place.begin() + std::ssize(shape));
      std::ranges::rotate(i, i.end() - 1);
      if (in_quads) i.back() = i.back() * 4 + place.back();
      return as_stored(
          element_if(i.back() < taps_.back(), 0, weights.type.dtype, {position_of(weights.layout, i)}, 0));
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

  // Loops over the window's taps along all axes but the last. Taps in the padding are skipped, unless the
  // padding's value is not zero, as with a quantised convolution's zero point.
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

  void accumulate(const Expr& accumulator, const Expr& data, const Indices& taps, const Lanes& lanes) {
    if (!weighted_) return b_.assign(accumulator, combine(stage_.reduction, accumulator, data));
    if (packed_weights_.defined())
      return b_.assign(accumulator, fma(data, weight_in_panel(taps, lanes), accumulator));
    Indices at{lanes.index(), 0};
    at.insert(at.end(), taps.begin(), taps.end());
    const Expr plain = as_stored(element(1, task_.inputs[1].type.dtype, at));
    const DType packed = products_ == Products::quads ? DType::int32 : plain->type.dtype;
    const Expr weight = vectorizer_.value(task_.inputs[1].constant ? element(1, packed, at) : plain, lanes);
    if (products_ == Products::words || products_ == Products::quads)
      return b_.assign(accumulator, dot(products_ == Products::words ? Word::halves : Word::bytes,
                                        accumulator, data, weight));
    const DType dtype = stage_.type.dtype;
    b_.assign(accumulator,
              is_float(dtype) ? fma(data, weight, accumulator) : accumulator + data * cast(dtype, weight));
  }

  // The input indices that a tap reads, and the condition that they are outside the padding.
  std::pair<Indices, Expr> source_of(const Piece& output, const Indices& taps, bool on_line,
                                     bool guarded) const {
    Indices source = output.indices;
    for (size_t k = 0; k < taps.size(); ++k) source[k + 2] = source_index(source[k + 2], taps[k], k);
    return {source,
            guarded && on_line ? source.back() >= 0 && source.back() < data_.back() : boolean(on_line)};
  }

  void add_tap(const Piece& output, const Indices& taps, bool on_line, bool guarded) {
    const DType dtype = stage_.type.dtype;
    const std::pair<Indices, Expr> source = source_of(output, taps, on_line, guarded);
    const auto add = [&](const Expr& data) {
      accumulate(output.value, vectorizer_.value(data, output.lanes), taps, output.lanes);
    };
    b_.when(
        source.second, [&] { add(cast(dtype, element(0, task_.inputs[0].type.dtype, source.first))); },
        [&] {
          if (padding() != 0) add(integer(padding(), {dtype}));
        });
  }

  // Accumulates four taps with one dot product. The last index in `taps` counts groups of four. Past the
  // window's end the weights are zero, so the last tap's data is repeated.
  void add_quad(const Piece& output, const Indices& taps, bool on_line, bool guarded) {
    std::vector<Expr> bytes;
    for (Indices own = taps; bytes.size() < 4;) {
      own.back() = min(taps.back() * 4 + bytes.size(), taps_.back() - 1);
      const auto [source, inside] = source_of(output, own, on_line, guarded);
      bytes.push_back(
          vectorizer_.value(element_if(inside, 0, DType::uint8, source, padding()), output.lanes));
    }
    const Expr words = interleave(interleave(bytes[0], bytes[1], 1), interleave(bytes[2], bytes[3], 1), 2);
    accumulate(output.value, reinterpret(DType::int32, words), taps, output.lanes);
  }

  // The (output, tap) pairs in the order to emit them. Floats are sorted by input position, so that only one
  // input vector is live at a time and consecutive multiply-adds are independent.
  std::vector<std::pair<int64_t, int64_t>> products_in_order(int64_t vectors, int64_t count) const {
    std::vector<std::pair<int64_t, int64_t>> order;
    for (int64_t output = 0; output < vectors * count; ++output) {
      for (int64_t tap = 0; tap < ceil_div(taps_.back(), products_ == Products::quads ? 4 : 1)->integer;
           ++tap)
        order.emplace_back(output, tap);
    }
    if (!is_float(stage_.type.dtype)) return order;
    std::ranges::sort(order, {}, [&](const auto& product) {
      const auto [output, tap] = product;
      return std::tuple(output / count,
                        output % count * window_.strides.back() + tap * window_.dilations.back(), output);
    });
    return order;
  }

  void emit_tile(const Indices& line, const Expr& first, int64_t count, bool guarded) {
    for_each_vector(b_, block_, walk_, [&](const std::vector<Lanes>& group) {
      std::vector<Piece> outputs;
      for (Lanes lanes : group) {
        lanes.first = lanes.first + first_channel_;
        for (int64_t x = 0; x < count; ++x) {
          const Expr identity = identity_of(stage_.reduction, {stage_.type.dtype, lanes.count});
          outputs.push_back({line, lanes, b_.declare(identity, "sum")});
          outputs.back().indices[1] = lanes.index();
          outputs.back().indices.back() = first + x;
        }
      }
      for_each_window_line(line, {}, [&](Indices taps, bool on_line) {
        taps.emplace_back();
        const bool in_quads = products_ == Products::quads;
        for (const auto& [output, tap] : products_in_order(group.size(), count)) {
          taps.back() = tap;
          (this->*(in_quads ? &WindowKernel::add_quad : &WindowKernel::add_tap))(outputs[output], taps,
                                                                                 on_line, guarded);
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
  Products products_;
  int64_t tile_;
  VectorWalk walk_;
  Expr block_;  // The number of channels in a block.
  Expr first_channel_;
  Expr packed_weights_;  // The weights' address, if they are packed in panels.
  loop::Builder b_;
  Vectorizer vectorizer_;
  Kernel kernel_;
};

// Whether it pays to load a whole register of 8-bit data at once, which feeds several accumulator registers.
bool loads_bytes(const Task& task, const Target& target) {
  const Products products = products_of(task, target);
  return products == Products::halves || products == Products::quads;
}

// Limits the accumulators on a target without float vectors. A tile that spills is never the best, and
// Hexagon's instruction scheduler takes minutes to compile one.
int64_t most_accumulators(const Task& task, const Target& target, int64_t lanes) {
  if (target.has_float_vectors) return INT64_MAX;
  const int64_t bytes = lanes * size_of(task.definition.stages[0].type.dtype);
  return target.vector_registers / 2 * target.vector_bytes / std::max<int64_t>(bytes, target.vector_bytes);
}

// The default `c_block`, where 0 means all channels. A block's input lines should stay in the L1 cache until
// the window has passed them. But in a channels-last image, a narrow block would use too few of the cache's
// sets.
int64_t likeliest_block(const Task& task, const Target& target, const std::vector<int64_t>& blocks) {
  constexpr int64_t kLeastBytes = 192;
  const Operand& data = task.inputs[0];
  if (data.layout.block > 0) return blocks[0];
  const Shape& shape = data.type.shape;
  if (data.type.dtype != DType::float32 || !target.has_float_vectors || shape.size() != 4 ||
      task.output.type.shape[2].is(1))
    return 0;
  const Expr window_lines = task.definition.stages[0].reduce_shape.end()[-2] * shape[1] * shape[3];
  if (task.typical(window_lines) * size_of(data.type.dtype) <= target.l1_bytes / 2) return 0;
  return *std::ranges::find_if(
      blocks, [&](int64_t block) { return block == 0 || block * size_of(data.type.dtype) >= kLeastBytes; });
}

Space space(const Task& task, const Machine& machine) {
  const Target& target = machine.target;
  const Shape& shape = task.output.type.shape;
  const int64_t full = full_lanes(task, target);
  const bool bytes = loads_bytes(task, target);
  const std::vector<int64_t> widths = bytes ? widths_of(4 * full, 3) : widths_of(full, 2);
  // By default a tile's vectors together cover a cache line.
  const int64_t unroll = bytes ? 1 : target.cache_line_bytes / target.vector_bytes;
  Space space;
  space.add(kVectorWidth, {widths, bytes ? nearest(widths, task.typical(shape[1])) : full});
  space.add(kTileLength, given(kVectorWidth), [&](int64_t lanes) {
    const int64_t most = std::min(shape.back()->range.max, most_accumulators(task, target, lanes));
    return Counts{at_most({1, 2, 3, 4, 5, 6, 7, 8, 10, 14}, most), unroll == 1 && !bytes ? 7 : 4};
  });
  space.add(kUnroll, given(kVectorWidth, kTileLength), [&](int64_t lanes, int64_t tile) {
    const int64_t most = std::min(vectors_in(shape[1], lanes), most_accumulators(task, target, lanes) / tile);
    return Counts{at_most({1, 2, 3, 4}, most), unroll};
  });
  space.add(kChannelBlock, given(kVectorWidth, kUnroll), [&](int64_t lanes, int64_t vectors) {
    Counts blocks;
    const int64_t channels = shape[1].as_integer().value_or(0);
    for (int64_t block = lanes * vectors; block < channels; block += lanes * vectors) {
      if (channels % block == 0) blocks.values.push_back(block);
    }
    blocks.values.push_back(0);
    blocks.likeliest = likeliest_block(task, target, blocks.values);
    return blocks;
  });
  return space;
}

Kernel lower_window(const Task& task, const Machine& machine, const Schedule& schedule) {
  return WindowKernel(task, machine.target, schedule).emit();
}

}  // namespace

Family window_family() { return {takes, space, lower_window}; }

}  // namespace hone
