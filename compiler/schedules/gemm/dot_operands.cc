#include "compiler/schedules/gemm/dot_operands.h"

#include <algorithm>
#include <bit>

#include "compiler/schedules/vector/blocks.h"
#include "compiler/schedules/vector/stage_loops.h"

namespace hone {
namespace {

bool is_along_memory(const Product& product, const Layout& layout) {
  const Indices corner(product.outer_depth.size(), 0);
  const Expr k = variable("k", {}, {0, std::max<int64_t>(product.depth->range.max - 1, 1)});
  const auto position = [&](const Expr& step) {
    return position_of(layout, product.left_at(0, 0, corner, step));
  };
  return position(k) - position(0) == k || product.depth.is(1);
}

// Makes each step a run of its own.
void split_runs(Product& product) {
  product.outer_depth.push_back(product.depth);
  product.depth = 1;
  product.left_at = [inner = product.left_at](const Expr& batch, const Expr& row, const Indices& outer,
                                              const Expr&) {
    return inner(batch, row, {outer.begin(), outer.end() - 1}, outer.back());
  };
  product.right_at = [inner = product.right_at](const Expr& batch, const Indices& outer, const Expr&,
                                                const Expr& column) {
    return inner(batch, {outer.begin(), outer.end() - 1}, outer.back(), column);
  };
}

// Whether each run of the left operand starts at a multiple of so many elements.
bool starts_at_words(const Product& product, const Layout& layout, int64_t group) {
  const auto any = [](const std::string& name, const Expr& extent) {
    return extent.is(1) ? 0 : variable(name, {}, {0, extent->range.max - 1});
  };
  Indices outer;
  for (const Expr& extent : product.outer_depth)
    outer.push_back(any("outer" + std::to_string(outer.size()), extent));
  return (position_of(layout,
                      product.left_at(any("batch", product.batches), any("row", product.rows), outer, 0)) %
          group)
      .is(0);
}

Word word_for(const Task& task, const Target& target) {
  if (arithmetic_of(task.anchor) == op::Arithmetic::bfloat16) return Word::bfloats;
  if (target.byte_dot == ByteDot::none || task.inputs[0].type.dtype != DType::uint8 ||
      task.inputs[1].type.dtype != DType::int8)
    return Word::halves;
  if (target.byte_dot == ByteDot::unsigned_only) return Word::unsigned_bytes;
  if (!target.has_byte_matrices || !is_prepacked(task)) return Word::bytes;
  const Product product =
      std::holds_alternative<op::MatMul>(task.anchor)
          ? matmul_product(task, false)
          : conv_product(task, dense_layout(padded_shape(task),
                                            channels_last_order(task.inputs[0].type.shape.size())));
  return product.rows->range.max > 1 && product.depth->range.max >= 8 ? Word::byte_matrices : Word::bytes;
}

// With channels that fill whole words. The weights of those that it adds are zero.
Task with_whole_words(Task conv, int64_t group) {
  for (Operand& operand : std::span(conv.inputs).first(2))
    operand.type.shape[1] = ceil_div(operand.type.shape[1], group) * group;
  conv.definition = define(conv.anchor, {conv.inputs[0].type, conv.inputs[1].type});
  return conv;
}

}  // namespace

bool is_prepacked(const Task& task) {
  return task.inputs[1].constant && static_extents(task.inputs[1].type.shape);
}

// A Hexagon reads a word only from a multiple of its size, which no operand is sure to lie at.
DotProduct::DotProduct(const Task& task, const Target& target) : word(word_for(task, target)) {
  const Operand& source = task.inputs[0];
  if (word != Word::halves && word != Word::bfloats) group = word_bytes();
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  left_shape = conv == nullptr ? source.type.shape : padded_shape(task);
  left_layout = source.layout;
  Product& plain = *this;
  plain = conv == nullptr ? matmul_product(task, false) : conv_product(task, left_layout);
  direct = left_shape == source.type.shape && is_along_memory(plain, left_layout) && (depth % group).is(0) &&
           !target.is_hexagon();
  must_pack_rows = word == Word::byte_matrices;
  if (direct) return;

  if (conv != nullptr) {
    const bool widens = target.is_hexagon() && conv->groups == 1 && is_prepacked(task);
    const Task staged = widens ? with_whole_words(task, group) : task;
    left_shape = padded_shape(staged);
    left_layout = dense_layout(left_shape, channels_last_order(left_shape.size()));
    plain = conv_product(staged, left_layout);
    if (!is_along_memory(plain, left_layout)) split_runs(plain);
  } else {
    AxisOrder order = row_major_order(left_shape.size());
    if (std::get<op::MatMul>(task.anchor).transpose_a) std::swap(order[order.size() - 2], order.back());
    Shape room = left_shape;
    room[order.back()] = in_odd_lines(room[order.back()], element_dtype(), target);
    left_layout = dense_layout(room, order);
  }
  must_pack_rows = must_pack_rows || (target.is_hexagon() && !starts_at_words(plain, left_layout, group));
}

DType DotProduct::element_dtype() const {
  return has_bytes() ? DType::uint8 : word == Word::halves ? DType::int16 : DType::uint16;
}

Expr DotProduct::as_element(const Expr& value) const {
  return cast(element_dtype(), word == Word::bfloats ? bfloat16_bits(value) : value);
}

void cover(loop::Builder& b, const Expr& count, int64_t most,
           const std::function<void(const Expr& first, int lanes)>& body) {
  const std::optional<int64_t> fixed = count.as_integer();
  if (fixed == 0) return;
  const auto lanes =
      static_cast<int>(fixed ? std::min<int64_t>(most, std::bit_floor(static_cast<uint64_t>(*fixed))) : most);
  b.unrolled("vector", count / lanes, 2, [&](const Expr& vector, int64_t) { body(vector * lanes, lanes); });
  if (!fixed) return b.loop("rest", count / lanes * lanes, count, [&](const Expr& first) { body(first, 1); });
  if (*fixed % lanes != 0) body(*fixed - lanes, lanes);
}

void copy_run(loop::Builder& b, const DotProduct& product, const Target& target, DType dtype,
              const Expr& from, const Expr& stride, const Expr& to, const Expr& count) {
  const int64_t bytes = size_of(product.element_dtype());
  const auto copy = [&](const Expr& first, int lanes) {
    b.store(offset(to, first, bytes),
            product.as_element(load({dtype, lanes}, offset(from, first * stride, size_of(dtype)), true)));
  };
  if (stride.is(1)) return cover(b, count, target.vector_bytes / bytes, copy);
  b.unrolled("step", count, 4, [&](const Expr& step, int64_t) { copy(step, 1); });
}

loop::Function stage_left(const Task& task, const DotProduct& product, const Target& target,
                          const Expr& staged) {
  loop::Builder b;
  const Operand& source = task.inputs[0];
  const Shape& shape = source.type.shape;
  const int64_t bytes = size_of(product.element_dtype());
  const Expr operand = b.operand(0);
  const auto copy = [&](const Indices& from, int64_t axis, const Expr& to, const Expr& count) {
    const Expr stride = shape[axis].is(1) ? 1 : source.layout.strides[axis];
    copy_run(b, product, target, source.type.dtype,
             offset(operand, position_of(source.layout, from), size_of(source.type.dtype)), stride, to,
             count);
  };
  const auto* conv = std::get_if<op::Conv>(&task.anchor);
  const int64_t last = std::ssize(shape) - 1;
  const int64_t along = conv == nullptr && std::get<op::MatMul>(task.anchor).transpose_a ? last - 1 : last;
  Shape lines = product.left_shape;
  lines[along] = 1;
  if (conv != nullptr) lines[1] = 1;

  b.share("line", element_count(lines), [&](const Expr& line) {
    Indices at = unflatten(line, lines);
    for (Expr& index : at) index = b.let(index);
    const Expr start = b.let(offset(staged, position_of(product.left_layout, at), bytes), "to");
    if (conv == nullptr) return copy(at, along, start, shape[along]);

    const Expr& channels = product.left_shape[1];
    const auto fill = [&](const Expr& first, const Expr& pixels) {
      cover(b, pixels * channels, target.vector_bytes / bytes, [&](const Expr& place, int lanes) {
        b.store(offset(start, first * channels + place, bytes),
                integer(conv->padding, {product.element_dtype(), lanes}));
      });
    };
    Expr inside = boolean(true);
    for (int64_t axis = 2; axis < last; ++axis) {
      at[axis] = at[axis] - conv->window.pads_before[axis - 2];
      inside = inside && at[axis] >= 0 && at[axis] < shape[axis];
    }
    const int64_t before = conv->window.pads_before.back();
    const auto copy_line = [&] {
      fill(0, before);
      fill(before + shape[last], conv->window.pads_after.back());
      if (channels.is(1)) return copy(at, last, offset(start, before, bytes), shape[last]);
      if (source.layout.strides[1].is(1) && source.layout.strides[last] == channels && shape[1] == channels)
        return copy(at, 1, offset(start, before * channels, bytes), shape[last] * channels);
      b.loop("x", 0, shape[last], [&](const Expr& x) {
        at[last] = x;
        copy(at, 1, offset(start, (before + x) * channels, bytes), shape[1]);
      });
    };
    b.when(inside, copy_line, [&] { fill(0, product.left_shape[last]); });
  });
  return b.finish();
}

Definition pack_right(const Task& task, const DotProduct& product, int64_t width, DType stored) {
  const Operand& right = task.inputs[1];
  Shape shape{product.batches, ceil_div(product.columns, width)};
  shape.insert(shape.end(), product.outer_depth.begin(), product.outer_depth.end());
  shape.insert(shape.end(), {product.run_words(), width, product.group});
  Definition packing{{{right.type.dtype, {span_of(right.layout, right.type.shape)}}}};
  packing.add(map_stage(shape, [&](const Indices& i) {
    const Expr column = i[1] * width + i.end()[-2];
    const Expr k = i.end()[-3] * product.group + i.back();
    const Indices at = product.right_at(i[0], {i.begin() + 2, i.end() - 3}, k, column);
    const bool is_conv = std::holds_alternative<op::Conv>(task.anchor);
    const Expr inside = column < product.columns && k < product.depth &&
                        (is_conv ? at[1] < right.type.shape[1] : boolean(true));
    const Expr value = element_if(inside, 0, right.type.dtype, {position_of(right.layout, at)}, 0);
    if (product.word == Word::unsigned_bytes) return apply(Op::bit_xor, {value, INT8_MIN});
    return cast(stored, product.word == Word::bfloats ? bfloat16_bits(value) : value);
  }));
  return packing;
}

}  // namespace hone
