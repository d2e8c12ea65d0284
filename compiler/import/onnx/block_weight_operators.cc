// ONNX Runtime's matmul by weights of a few bits, in blocks that each have a scale. The weights are decoded
// when the library is built, and the product is a float one.
#include "compiler/eval/interpreter.h"
#include "compiler/graph/shapes.h"
#include "compiler/import/onnx/products.h"
#include "compiler/import/onnx/safeguards.h"

namespace hone::onnx_import {
namespace {

// Number `position` of a row of bytes, in which the first lies in the lowest bits.
Expr unpacked(const Definition& d, int64_t tensor, const Expr& row, const Expr& position, int64_t bits) {
  const Expr byte = cast(DType::int32, d.at(tensor, {row, position * bits / 8}));
  const Expr shifted = apply(Op::shift_right, {byte, cast(DType::int32, position * bits % 8)});
  return cast(DType::float32, apply(Op::bit_and, {shifted, integer((1 << bits) - 1, {DType::int32})}));
}

Value import_matmul_n_bits(const Call& c) {
  const int64_t bits = c.integer("bits", 4);
  const int64_t block = c.get<int64_t>("block_size");
  const Expr columns = c.get<int64_t>("N");
  const Expr depth = c.get<int64_t>("K");
  if (bits != 2 && bits != 4 && bits != 8) throw bad_input("it takes weights of 2, 4 or 8 bits");
  if (block < 8 || block % 8 != 0 || block > kMaxElements)
    throw bad_input("its block_size must be a multiple of 8");
  if (c.has(4) || c.flag("weight_prepacked")) throw bad_input("g_idx and weight_prepacked are not supported");
  if (c[1].dtype() != DType::uint8)
    throw bad_input("its weights must be uint8, not " + to_string(c[1].type()));
  check_float(c[0]);
  check_size({columns, depth});
  const Expr blocks = ceil_div(depth, block);
  const bool packs_zeros = c.has(3) && !is_float(c[3].dtype());
  std::vector<Value> operands{reshape(c[1], {columns, blocks * block * bits / 8}),
                              cast(reshape(c[2], {columns, blocks}), DType::float32)};
  if (c.has(3))
    operands.push_back(reshape(c[3], {columns, packs_zeros ? ceil_div(blocks * bits, 8) : blocks}));
  Value weights = compute("decode_blocks", c.writer(), operands, [&](Definition& d) {
    d.add(map_stage({columns, depth}, [&](const Indices& i) {
      const Indices own{i[0], i[1] / block};
      const Expr zero = packs_zeros ? unpacked(d, 2, own[0], own[1], bits)
                        : c.has(3)  ? cast(DType::float32, d.at(2, own))
                                    : real(1 << (bits - 1));
      return (unpacked(d, 0, i[0], i[1], bits) - zero) * d.at(1, own);
    }));
  });
  // Constant folding would leave so large a result to run time.
  if (c.writer().is_constant(weights.id())) {
    std::vector<Tensor> stored;
    for (const Value& operand : operands)
      stored.push_back(c.writer().constant_of(operand.id()).value_or(Tensor()));
    weights = c.add_constant(evaluate(c.writer().graph().definition_of(weights.id()), stored));
  }
  const Value product = multiply(c[0], weights, {false, true});
  return c.has(5) ? product + c[5] : product;
}

}  // namespace

OperatorTable block_weight_operators() {
  return {{"com.microsoft.MatMulNBits", in_float32(import_matmul_n_bits)}};
}

}  // namespace hone::onnx_import
