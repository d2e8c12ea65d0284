// ONNX Runtime's MatMulNBits and GatherBlockQuantized, whose weights are codes of a few bits with a scale for
// each block. Both keep the codes as stored, and convert scales and zero points to the same form, so that
// tied embeddings remain one constant.
#include <algorithm>

#include "compiler/eval/interpreter.h"
#include "compiler/graph/block_weights.h"
#include "compiler/graph/shapes.h"
#include "compiler/graph/unsuited_sizes.h"
#include "compiler/import/onnx/operator_table.h"
#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// The accuracy_level that allows int8 data.
constexpr int64_t kInt8Level = 4;

int64_t bits_of(const Call& c) {
  const int64_t bits = c.integer("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) throw bad_input("it takes weights of 2, 4 or 8 bits");
  return bits;
}

int64_t checked_block(int64_t block) {
  if (block < 8 || block % 8 != 0 || block > kMaxElements)
    throw bad_input("its block_size must be a multiple of 8");
  return block;
}

// Looks through reshapes and float16-to-float32 casts for a constant, and returns it in its stored type with
// the value's shape. `constant_of` would evaluate those nodes, and refuses to for a large model's tensors.
std::optional<Tensor> stored_behind(const Value& value) {
  const Graph& graph = value.writer().graph();
  const auto widens = [](const Node& node) {
    return node.as<op::Elementwise>() != nullptr &&
           node.as<op::Elementwise>()->formula == cast(DType::float32, argument(0, DType::float16));
  };
  NodeId source = value.id();
  while (graph[source].as<op::Reshape>() != nullptr || widens(graph[source]))
    source = graph[source].inputs[0];
  const auto* constant = graph[source].as<op::Constant>();
  const std::optional<std::vector<int64_t>> extents = static_extents(value.shape());
  return constant != nullptr && extents ? std::optional(constant->value.reshaped(*extents)) : std::nullopt;
}

// Stores constant scales in 16 bits if that is lossless, which halves their memory. A model trained in
// bfloat16 often has scales that fit bfloat16.
Value narrowest_exact(const Call& c, const Value& scales) {
  const std::optional<Tensor> stored = stored_behind(scales);
  if (!stored) return scales;
  if (stored->dtype() != DType::float32) return c.add_constant(*stored);
  for (const DType dtype : {DType::bfloat16, DType::float16}) {
    Tensor narrow(dtype, stored->shape());
    int64_t same = 0;
    for (; same < narrow.size(); ++same) {
      narrow.set_real(same, stored->real_at(same));
      if (narrow.real_at(same) != stored->real_at(same)) break;
    }
    if (same == narrow.size()) return c.add_constant(narrow);
  }
  return scales;
}

// The zero points, reshaped to `shape`. Integer ones are stored packed like the codes, and are unpacked to
// one per byte.
Value zeros_of(const Call& c, const Value& stored, const Shape& shape, int64_t bits) {
  if (is_float(stored.dtype())) return reshape(stored, shape);
  Shape bytes = shape;
  bytes.back() = ceil_div(shape.back() * bits, 8);
  const Value packed = reshape(stored, bytes);
  const Value zeros = compute("unpack_zeros", c.writer(), {packed}, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      return cast(DType::uint8, unpacked_code(d, 0, {i.begin(), i.end() - 1}, i.back(), bits));
    }));
  });
  // Evaluate here: constant folding skips a result that is larger than its operand.
  const std::optional<Tensor> constant = stored_behind(packed);
  return constant ? c.add_constant(evaluate(c.writer().graph().definition_of(zeros.id()), {*constant}))
                  : zeros;
}

// Dequantises to float32. The operands are the codes, the scales and optionally the zero points, all with
// their blocks along the last axis.
Value decode(const Call& c, const std::vector<Value>& operands, int64_t bits, int64_t block) {
  Shape shape = operands[0].shape();
  shape.back() = shape.back() * (8 / bits);
  return compute("decode_blocks", c.writer(), operands, [&](Definition& d) {
    d.add(map_stage(shape, [&](const Indices& i) {
      return decoded_weight(d, 0, {i.begin(), i.end() - 1}, i.back(), bits, block);
    }));
  });
}

Value import_matmul_n_bits(const Call& c) {
  const op::BlockMatMul op{bits_of(c), checked_block(c.get<int64_t>("block_size")), c.has(3),
                           c.integer("accuracy_level", 0) == kInt8Level};
  const Expr columns = c.get<int64_t>("N");
  const Expr depth = c.get<int64_t>("K");
  if (c.has(4)) throw bad_input("g_idx is not supported");
  if (c[1].dtype() != DType::uint8)
    throw bad_input("its weights must be uint8, not " + to_string(c[1].type()));
  check_float(c[0]);
  check_float(c[2]);
  check_rank(c[0], 1, kMaxRank);
  check_size({columns, depth});
  if (c[0].extent(-1) != depth)
    throw Unsuited("its data " + to_string(c[0].type()) + " does not have K columns",
                   equal(c[0].extent(-1), depth));
  const Expr blocks = ceil_div(depth, op.block);
  std::vector<Value> weights{reshape(c[1], {columns, blocks * op.block * op.bits / 8}),
                             narrowest_exact(c, reshape(c[2], {columns, blocks}))};
  if (op.has_zeros) weights.push_back(zeros_of(c, c[3], {columns, blocks}, op.bits));

  Shape whole_blocks = c[0].shape();
  whole_blocks.back() = blocks * op.block;
  const Value data = extend(c[0], whole_blocks);
  const bool are_constant =
      std::ranges::all_of(weights, [&](const Value& it) { return c.writer().is_constant(it.id()); });
  Value product;
  if (are_constant && op.block % op.group() == 0 && data.dtype() == DType::float32 &&
      !(columns * depth).is(0)) {
    weights.insert(weights.begin(), data);
    product = add_node(op, weights);
  } else {
    product = multiply(data, cast(decode(c, weights, op.bits, op.block), data.dtype()), {false, true});
  }
  return c.has(5) ? product + c[5] : product;
}

// The data is either uint8 with codes packed along the last axis, or int4 or uint4, whose default zero point
// is 0.
Value import_gather_block_quantized(const Call& c) {
  check_rank(c[0], 2, kMaxRank);
  check_float(c[2]);
  const int64_t axis = normalize_axis(c.integer("gather_axis", 0), c[0].rank());
  const int64_t blocked = normalize_axis(c.integer("quantize_axis", 1), c[0].rank());
  const int64_t block = checked_block(c.integer("block_size", 128));
  const bool is_packed = c[0].narrow_type() == nullptr;
  const int64_t bits = is_packed ? bits_of(c) : 8;
  if (is_packed && (c[0].dtype() != DType::uint8 || blocked != c[0].rank() - 1))
    throw bad_input("its data must be int4, uint4, or uint8 with its blocks along the last axis");
  if (axis == blocked) throw bad_input("its gather_axis and quantize_axis must differ");
  Shape shape = c[0].shape();
  shape[blocked] = ceil_div(shape[blocked] * (8 / bits), block);
  if (c[2].shape() != shape || !static_extents(shape) || (c.has(3) && !is_packed && c[3].shape() != shape))
    throw bad_input("its scales and zero points must be " + to_string(shape));

  std::vector<Value> parts{c[0], narrowest_exact(c, c[2])};
  if (c.has(3)) parts.push_back(is_packed ? zeros_of(c, c[3], shape, bits) : c[3]);
  if (!c.has(3) && !is_packed) parts.push_back(add_node(op::Broadcast{shape}, {c[0].scalar(0)}));
  const int64_t moved = blocked < axis ? blocked : blocked + c[1].rank() - 1;
  const auto to_last = [&](const Value& x) { return moved == x.rank() - 1 ? x : move_axis(x, moved, -1); };
  for (Value& part : parts) part = to_last(add_node(op::Gather{axis}, {part, c[1]}));
  return cast(move_axis(decode(c, parts, bits, block), -1, moved), c[2].dtype());
}

}  // namespace

OperatorTable block_weight_operators() {
  return {{"com.microsoft.GatherBlockQuantized", import_gather_block_quantized},
          {"com.microsoft.MatMulNBits", in_float32(import_matmul_n_bits)}};
}

}  // namespace hone::onnx_import
