#include "compiler/schedules/gpu/factors.h"

#include <algorithm>

#include "compiler/expr/rewrite.h"

namespace hone::gpu {
namespace {

bool is_conv(const Task& task) { return std::holds_alternative<op::Conv>(task.anchor); }

bool has_channels_last(const Task& task) { return is_conv(task) && task.inputs[0].layout.strides[1].is(1); }

// A convolution's k runs in the order of its data's memory.
Indices taps_at(const Task& task, const Expr& k) {
  Shape shape = task.definition.stages[0].reduce_shape;
  if (!has_channels_last(task)) return unflatten(k, shape);
  std::ranges::rotate(shape, shape.begin() + 1);
  Indices taps = unflatten(k, shape);
  std::ranges::rotate(taps, taps.end() - 1);
  return taps;
}

Expr as_packed(const Expr& value, Numbers numbers) {
  if (numbers == Numbers::tf32) return tf32_bits(value);
  if (numbers == Numbers::halves)
    return value->type.dtype == DType::float32 ? cast(DType::uint16, float16_bits(value)) : value;
  if (numbers == Numbers::bfloats) return cast(DType::uint16, bfloat16_bits(value));
  return numbers == Numbers::integers ? cast(DType::int32, value) : value;
}

}  // namespace

Numbers numbers_of_floats(op::Arithmetic arithmetic) {
  if (arithmetic == op::Arithmetic::float16) return Numbers::halves;
  if (arithmetic == op::Arithmetic::bfloat16) return Numbers::bfloats;
  return arithmetic == op::Arithmetic::tf32 ? Numbers::tf32 : Numbers::floats;
}

std::optional<Numbers> numbers_of(const Task& task) {
  if (!std::holds_alternative<op::MatMul>(task.anchor) && (!is_conv(task) || task.kind == Kind::depthwise))
    return {};
  const op::Arithmetic arithmetic = arithmetic_of(task.anchor);
  const DType left = task.inputs[0].type.dtype;
  if (const Numbers rounded = numbers_of_floats(arithmetic); rounded != Numbers::floats) return rounded;
  if (left == DType::float16) return Numbers::halves;
  if (arithmetic == op::Arithmetic::widened || left == DType::int32)
    return left == DType::uint8 && task.inputs[1].type.dtype == DType::int8 ? Numbers::bytes
                                                                            : Numbers::integers;
  if (arithmetic == op::Arithmetic::plain && left == DType::float32) return Numbers::floats;
  return {};
}

DType staged_dtype(Numbers numbers) {
  if (numbers == Numbers::bytes) return DType::uint8;
  if (numbers == Numbers::halves) return DType::float16;
  if (numbers == Numbers::bfloats) return DType::bfloat16;
  return numbers == Numbers::integers ? DType::int32 : DType::float32;
}

GemmView product_on_gpu(const Task& task) {
  GemmView product = is_conv(task) ? view_of_conv(task, task.inputs[0].layout) : view_of_matmul(task, false);
  product.depth = product.whole_depth();
  product.outer_depth = {};
  return product;
}

Factor factor_of(const Task& task, int64_t input, Numbers numbers) {
  const GemmView product = product_on_gpu(task);
  const Stage& sum = task.definition.stages[0];
  Factor factor{input, input == 0 ? product.rows : product.columns, product.depth};
  factor.read = [&task, &sum, input, result_at = product.result_at](const Expr& valid, const Expr& batch,
                                                                    const Expr& line, const Expr& k) {
    const Indices result = input == 0 ? result_at(batch, line, 0) : result_at(batch, 0, line);
    const Expr read = reads_of(sum.body, input).at(0);
    std::vector<Expr> args = read->args;
    for (Expr& arg : args)
      arg = substitute(substitute(arg, sum.axes, result), sum.reduce_axes, taps_at(task, k));
    return element_if(valid && args[0], input, read->type.dtype, {args.begin() + 2, args.end()}, args[1]);
  };
  if (is_conv(task)) {
    factor.is_along_k = input == 1 || has_channels_last(task);
  } else {
    const Expr position = position_of(task.inputs[input].layout, indices_of(reads_of(sum.body, input).at(0)));
    factor.is_along_k = factor.lines.is(1) || stride_along(position, sum.reduce_axes[0]) == Expr(1);
  }
  // No instruction transposes bytes, so they are always staged along K.
  factor.is_along_k = factor.is_along_k || numbers == Numbers::bytes;
  return factor;
}

bool is_packed(const Task& task, int64_t input) {
  return input == 1 && task.inputs[1].constant && static_extents(task.inputs[1].type.shape);
}

Factor pack(const Task& task, const Factor& factor, Numbers numbers, Kernel& kernel, Placed& placed) {
  const DType dtype = staged_dtype(numbers);
  const int64_t width = kVectorBytes / size_of(dtype);
  Factor packed = factor;
  packed.is_along_k = numbers != Numbers::floats && numbers != Numbers::integers;
  packed.is_rounded = true;
  Expr& inner = packed.is_along_k ? packed.depth : packed.lines;
  inner = ceil_div(inner, width) * width;
  const auto arranged = [along_k = packed.is_along_k](const Expr& batch, const Expr& line, const Expr& k) {
    return along_k ? Indices{batch, line, k} : Indices{batch, k, line};
  };
  const Shape shape = arranged(product_on_gpu(task).batches, packed.lines, packed.depth);
  Definition& packing = kernel.packings[1] = packing_of(task, 1, shape, [&](const Indices& i) {
    const Indices own = arranged(i[0], i[1], i[2]);
    return factor.read(own[1] < factor.lines && own[2] < factor.depth, own[0], own[1], own[2]);
  });
  Stage& stage = packing.stages[0];
  stage.body = as_packed(stage.body, numbers);
  stage.type.dtype = stage.body->type.dtype;
  placed[1] = {{}, dense_layout(shape)};
  packed.read = [=](const Expr& valid, const Expr& batch, const Expr& line, const Expr& k) {
    return element_if(valid, 1, dtype, arranged(batch, line, k), 0);
  };
  return packed;
}

bool needs_rounding(const Task& task, int64_t input, Numbers numbers) {
  return needs_tensor_cores(numbers) && task.inputs[input].type.dtype == DType::float32 &&
         !is_packed(task, input);
}

Factor convert_first(const Task& task, const Target& target, Factor factor, Numbers numbers, Kernel& kernel,
                     Placed& placed) {
  const int64_t input = factor.input;
  const Operand& operand = task.inputs[input];
  const DType dtype = staged_dtype(numbers);
  const Stage copy = map_stage(operand.type.shape, [&](const Indices& i) {
    const Expr value = task.definition.at(input, i);
    return numbers == Numbers::tf32 ? bitcast(dtype, tf32_bits(value)) : cast(dtype, value);
  });
  placed[input] = add_scratch(kernel, copy.type, dense_layout(copy.type.shape, memory_order(operand.layout)));
  kernel.phases.push_back(
      store_stage(task, target, copy, {}, placed[input], {.threads = 256, .lanes = 4, .unroll = 2}));
  factor.is_rounded = true;
  factor.read = [=, wide = factor.read](const Expr& valid, const Expr& batch, const Expr& line,
                                        const Expr& k) {
    const Expr read = wide(valid, batch, line, k);
    return read->op == Op::element ? element_if(read->args[0], input, dtype, indices_of(read), 0) : read;
  };
  return factor;
}

}  // namespace hone::gpu
