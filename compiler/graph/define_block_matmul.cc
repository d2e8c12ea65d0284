#include <fmt/format.h>

#include "compiler/graph/block_weights.h"
#include "compiler/graph/definitions.h"
#include "compiler/graph/shapes.h"
#include "support/error.h"

namespace hone {
namespace {

template <typename T>
std::vector<T> with_last(std::vector<T> all, const std::type_identity_t<T>& last) {
  all.back() = last;
  return all;
}

void check_weights(const op::BlockMatMul& op, const op::Inputs& inputs) {
  ensure(std::ssize(inputs) == kBlockZeros + (op.has_zeros ? 1 : 0) && op.block % op.group() == 0,
         "weights in blocks have scales and whole groups");
  const TensorType& codes = inputs[kBlockCodes];
  const Shape& scales = inputs[kBlockScales].shape;
  ensure(inputs[0].dtype == DType::float32 && codes.dtype == DType::uint8 && scales.size() == 2 &&
             codes.shape == Shape{scales[0], scales[1] * op.block * op.bits / 8} &&
             inputs.back().shape == scales,
         "the codes, scales and zeros of weights in blocks agree");
  if (inputs[0].shape.empty() || inputs[0].shape.back() != scales[1] * op.block)
    throw bad_input(fmt::format("cannot multiply {} by {} weights", to_string(inputs[0]),
                                to_string(scales[1] * op.block)));
}

}  // namespace

Expr unpacked_code(const Definition& definition, int64_t tensor, Indices row, const Expr& position,
                   int64_t bits) {
  row.push_back(position / (8 / bits));
  Expr byte = cast(DType::int32, definition.at(tensor, row));
  if (bits == 8) return byte;
  const Expr shifted = apply(Op::shift_right, {byte, cast(DType::int32, position % (8 / bits) * bits)});
  return apply(Op::bit_and, {shifted, integer((1 << bits) - 1, {DType::int32})});
}

Expr decoded_weight(const Definition& definition, int64_t codes, const Indices& row, const Expr& position,
                    int64_t bits, int64_t block) {
  Indices own = row;
  own.push_back(position / block);
  const bool has_zeros = std::ssize(definition.inputs) > codes + 2;
  const Expr zero = has_zeros ? cast(DType::float32, definition.at(codes + 2, own)) : real(1 << (bits - 1));
  return (cast(DType::float32, unpacked_code(definition, codes, row, position, bits)) - zero) *
         cast(DType::float32, definition.at(codes + 1, own));
}

// With `rounds_data`, two stages precede the sum: each group's largest magnitude, and the data quantised to
// int8 and dequantised again.
void op::add_stages(const BlockMatMul& op, Definition& definition) {
  check_weights(op, definition.inputs);
  const Shape shape = definition.inputs[0].shape;
  int64_t data = 0;
  if (op.rounds_data) {
    const int64_t peaks = definition.add(
        reduce_stage(with_last(shape, shape.back() / op.group()), Reduction::max, {op.group()},
                     [&](const Indices& i, const Indices& r) {
                       return apply(Op::abs, {definition.at(0, with_last(i, i.back() * op.group() + r[0]))});
                     }));
    data = definition.add(map_stage(shape, [&](const Indices& i) {
      const Expr peak = max(definition.at(peaks, with_last(i, i.back() / op.group())), real(kLeastGroupPeak));
      return apply(Op::round, {definition.at(0, i) * (real(kLargestCode) / peak)}) *
             (peak * real(1 / kLargestCode));
    }));
  }
  definition.add(reduce_stage(with_last(shape, definition.inputs[kBlockCodes].shape[0]), Reduction::sum,
                              {shape.back()}, [&](const Indices& i, const Indices& r) {
                                return definition.at(data, with_last(i, r[0])) *
                                       decoded_weight(definition, kBlockCodes, {i.back()}, r[0], op.bits,
                                                      op.block);
                              }));
}

}  // namespace hone
