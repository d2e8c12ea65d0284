#include "compiler/schedules/gemm/blocks/form.h"

namespace hone {
namespace {

// Chooses the integer dot-product instruction. The weights' codes are its unsigned operand. An int16
// accumulator holds eight pairs of 4-bit by 8-bit products, but one pair of 8-bit by 8-bit can overflow it.
Word word_for(const op::BlockMatMul& op, const Target& target, int64_t rows) {
  if (target.has_byte_matrices && rows > 1) return Word::signed_byte_matrices;
  switch (target.byte_dot) {
    case ByteDot::mixed: return Word::bytes;
    case ByteDot::unsigned_only: return Word::signed_bytes;
    case ByteDot::saturating: return op.bits <= 4 ? Word::bytes_in_halves : Word::halves;
    case ByteDot::none: break;
  }
  return Word::halves;
}

}  // namespace

BlockForm::BlockForm(const Task& task, const Target& target) : op(std::get<op::BlockMatMul>(task.anchor)) {
  const Shape& shape = task.output.type.shape;
  const Shape leading(shape.begin(), shape.end() - 1);
  batches = 1;
  rows = element_count(leading);
  columns = shape.back();
  depth = task.inputs[0].type.shape.back();
  result_at = [leading](const Expr& /*batch*/, const Expr& row, const Expr& column) {
    Indices at = unflatten(row, leading);
    at.push_back(column);
    return at;
  };
  instruction = {.accumulator = {DType::float32, static_cast<int>(target.vector_bytes / kWordBytes)},
                 .depth = op.group(),
                 .registers = target.vector_registers};
  if (!op.rounds_data) return;
  instruction.word = word_for(op, target, task.typical(rows));
  instruction.element = instruction.word == Word::halves ? DType::int16 : DType::int8;
  if (instruction.word == Word::halves || instruction.word == Word::bytes_in_halves)
    instruction.registers -= target.halves_dot_registers;
}

int64_t BlockForm::lowering() const {
  const bool is_signed =
      instruction.word == Word::signed_bytes || instruction.word == Word::signed_byte_matrices;
  return is_signed && op.bits == 8 ? 128 : 0;
}

// Besides the accumulators, registers must hold the decoded weights of each vector, an operand of A and the
// mask that decodes them. Weights that are decoded to float32 need one more, for their zero point.
bool BlockForm::fits(int64_t rows, int64_t vectors, int64_t copies) const {
  const int64_t fields = vectors * instruction.rows_together();
  return copies * rows * vectors + fields + (op.rounds_data ? 2 : 3) <= instruction.registers;
}

}  // namespace hone
