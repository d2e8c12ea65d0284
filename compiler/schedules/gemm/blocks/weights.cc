#include "compiler/schedules/gemm/blocks/weights.h"

#include "compiler/graph/block_weights.h"

namespace hone {
namespace {

// Packs a [columns, length] operand as [vector of columns, piece, column, element of the piece], where a
// piece is `piece` consecutive elements of a column. The last vector is padded with zeros.
Definition packing_of(const Operand& operand, int64_t lanes, int64_t piece) {
  const Shape& shape = operand.type.shape;
  const DType dtype = operand.type.dtype;
  Definition packing{{{dtype, {span_of(operand.layout, shape)}}}};
  packing.add(map_stage({ceil_div(shape[0], lanes), shape[1] / piece, lanes, piece}, [&](const Indices& i) {
    const Expr column = i[0] * lanes + i[2];
    return element_if(column < shape[0], 0, dtype,
                      {position_of(operand.layout, {column, i[1] * piece + i[3]})}, 0);
  }));
  return packing;
}

}  // namespace

BlockWeights::BlockWeights(Nest& nest, const BlockForm& form, int64_t prefetch_bytes)
    : nest_(nest), form_(form), prefetch_bytes_(prefetch_bytes) {
  for (int64_t input = kBlockCodes; input <= (form.op.has_zeros ? kBlockZeros : kBlockScales); ++input) {
    nest.kernel.packings[input] =
        packing_of(nest.task.inputs[input], form.lanes(), input == kBlockCodes ? kWordBytes : 1);
    panels_[input] = {};
  }
}

int64_t BlockWeights::stride_of(int64_t input) const {
  const TensorType& type = nest_.task.inputs[input].type;
  return form_.lanes() * type.shape[1]->integer * size_of(type.dtype);
}

void BlockWeights::prepare(const Site& chunk) {
  const Expr first = chunk.panel * (nest_.cut.width / form_.lanes());
  for (auto& [input, panel] : panels_)
    panel = nest_.b.let(offset(nest_.vectorizer->memory_of(input).address, first * stride_of(input), 1), "b");
}

Expr BlockWeights::address_of(const Site& site, int64_t input, int64_t vector, const Expr& group) const {
  const int64_t pieces =
      input == kBlockCodes ? form_.groups() : nest_.task.inputs[input].type.shape[1]->integer;
  const Expr piece = (site.run.first + group) / (form_.groups() / pieces);
  return offset(panels_.at(input), vector * stride_of(input) + piece * (stride_of(input) / pieces), 1);
}

Expr BlockWeights::read(const Site& site, int64_t vector, const Expr& step) {
  const int64_t fields = form_.fields_in_word();
  const int64_t in_group = form_.words_in_group() * fields;
  const int64_t field = (step % fields)->integer;
  const Expr address = offset(address_of(site, kBlockCodes, vector, step / in_group),
                              step % in_group / fields * form_.lanes(), kWordBytes);
  const int64_t bytes = size_of(form_.instruction.element);
  const DType dtype = bytes == 1 ? DType::uint8 : bytes == 2 ? DType::uint16 : DType::uint32;
  // Each field reloads its word of codes, which leaves more registers for the accumulators.
  Expr codes =
      nest_.b.let(load({dtype, static_cast<int>(form_.lanes() * form_.elements_in_field())}, address, true));
  if (field > 0) codes = apply(Op::shift_right, {codes, field * form_.op.bits});
  if (field + 1 < fields) codes = apply(Op::bit_and, {codes, (1 << form_.op.bits) - 1});
  if (form_.lowering() > 0) codes = apply(Op::bit_xor, {codes, form_.lowering()});
  return reinterpret(DType::int32, codes);
}

Expr BlockWeights::of_group(const Site& site, int64_t input, int64_t vector, const Expr& group) const {
  const DType dtype = nest_.task.inputs[input].type.dtype;
  return cast(DType::float32, load({dtype, form_.lanes()}, address_of(site, input, vector, group), true));
}

// A panel that is one vector wide is read sequentially, so the prefetch distance is rounded up to whole
// groups. A wider panel is read as several streams, so the distance is rounded up to whole panels.
void BlockWeights::prefetch(const Site& site, const Expr& group) const {
  if (prefetch_bytes_ == 0) return;
  const int64_t vectors = nest_.cut.width / form_.lanes();
  const int64_t unit =
      vectors == 1 ? stride_of(kBlockCodes) / form_.groups() : vectors * stride_of(kBlockCodes);
  const int64_t ahead = ceil_div(prefetch_bytes_, unit)->integer * unit;
  for (const auto& [input, panel] : panels_) {
    for (int64_t vector = 0; vector < nest_.vectors_in(site); ++vector) {
      const Expr address = offset(address_of(site, input, vector, group),
                                  ahead * stride_of(input) / stride_of(kBlockCodes), 1);
      nest_.b.prefetch(address, 1, std::max<int64_t>(stride_of(input) / form_.groups(), 1));
    }
  }
}

}  // namespace hone
