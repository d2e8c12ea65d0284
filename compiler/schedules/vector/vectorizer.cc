#include "compiler/schedules/vector/vectorizer.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/expr/rewrite.h"
#include "compiler/loop/math.h"
#include "runtime/kernel_abi.h"

namespace hone {
namespace {

bool fits_int32(Range range) { return range.min > INT32_MIN / 2 && range.max < INT32_MAX / 2; }

Expr ramp(DType dtype, int count, int64_t step) {
  std::vector<int64_t> numbers(count);
  for (int lane = 0; lane < count; ++lane) numbers[lane] = lane * step;
  return lane_list(dtype, std::move(numbers));
}

std::optional<int64_t> fixed_stride(const Expr& index, const Expr& lane) {
  if (lane.is(0)) return 0;
  const std::optional<Expr> stride = stride_along(index, lane);
  return stride ? stride->as_integer() : std::nullopt;
}

// An expression that is negative exactly where `slack` is, and if possible does not divide the lane's index:
// x / c + r is negative where x + r * c is. Fused axes give such quotients.
Expr without_quotient(const Expr& slack, const Expr& lane) {
  for (const Expr& term : slack->op == Op::sum ? slack->args : std::vector{slack}) {
    if (term->op != Op::floor_div || term->args[1]->range.min < 1 || !depends_on(term, lane)) continue;
    const Expr& x = term->args[0];
    const Expr& c = term->args[1];
    if (!depends_on(slack - term, lane)) return x + (slack - term) * c;
    if (!depends_on(slack + term, lane)) return (slack + term + 1) * c - 1 - x;
  }
  return slack;
}

bool is_sign_test(const Expr& condition) {
  return condition->op == Op::less_equal && condition->args[0]->op == Op::constant &&
         condition->args[0]->integer == 0 && condition->args[1]->type.dtype == DType::int32 &&
         condition->type.lanes > 1;
}

}  // namespace

Vectorizer::Vectorizer(loop::Builder& builder, const Task& task, const Target& target)
    : b_(builder), definition_(task.definition), target_(target) {
  const auto count = std::ssize(task.inputs);
  for (int64_t input = 0; input < count; ++input)
    place(input, {b_.operand(input), task.inputs[input].layout});
  output_ = {b_.operand(count), task.output.layout, false};
}

void Vectorizer::start(const Lanes& lanes) {
  lanes_ = lanes;
  lowered_.clear();
}

bool Vectorizer::varies(const Expr& expr) const {
  return !lanes_.lane.is(0) && depends_on(expr, lanes_.lane);
}

Expr Vectorizer::at_first_lane(const Expr& index) { return lower(substitute(index, {lanes_.lane}, {0})); }

Expr Vectorizer::value(const Expr& formula, const Lanes& lanes) {
  start(lanes);
  return broadcast(lower(formula), lanes.count);
}

Expr Vectorizer::lower(const Expr& expr) {
  if (const auto found = lowered_.find(expr); found != lowered_.end()) return found->second;
  const Expr lowered = lower_node(expr);
  return lowered_[expr] = lowered;
}

Expr Vectorizer::lower_node(const Expr& expr) {
  if (expr->op == Op::variable && expr == lanes_.lane) return ramp(DType::int64, lanes_.count, 1);
  if (expr->args.empty()) return expr;
  if (expr->op == Op::element) return lower_element(expr);
  if (expr->op == Op::less || expr->op == Op::less_equal) {
    if (Expr narrow = lower_comparison(expr); narrow.defined()) return narrow;
  }

  std::vector<Expr> args;
  for (const Expr& arg : expr->args) args.push_back(lower(arg));
  Expr total = expr->op == Op::sum ? expr->integer : 1;
  switch (expr->op) {
    case Op::sum:
      for (size_t i = 0; i < args.size(); ++i) total = total + args[i] * expr->numbers[i];
      return total;
    case Op::product:
      for (const Expr& factor : args) total = total * factor;
      return total;
    case Op::bit_and:
      if (is_sign_test(args[0]) && is_sign_test(args[1]))
        return apply(Op::bit_or, {args[0]->args[1], args[1]->args[1]}) >= 0;
      break;
    case Op::cast: return cast(expr->type.dtype, args[0]);
    case Op::bitcast: return bitcast(expr->type.dtype, args[0]);
    case Op::clip_to_byte: return clip_to_byte(args[0]);
    case Op::table: return table(expr->numbers, args[0]);
    case Op::require:
      // An idle GPU thread may hold a GEMM's padding, such as a divisor of 0.
      b_.fail_if((args[0]->type.lanes > 1 ? !args[0] && lanes_.mask() : !args[0]) && lanes_.live);
      return args[1];
    default: break;
  }
  const Expr result = apply(expr->op, std::move(args));
  return loop::is_transcendental(result->op)
             ? loop::expand_transcendental(result->op, result->args, target_.vector_bytes)
             : result;
}

// Computes an index as int32. Intermediate sums and products may wrap, since only the low 32 bits matter.
Expr Vectorizer::lower_index(const Expr& index) {
  if (!varies(index)) return cast(DType::int32, lower(index));
  if (index == lanes_.lane) return ramp(DType::int32, lanes_.count, 1);
  const auto word = [](int64_t number) { return integer(static_cast<int32_t>(number), {DType::int32}); };
  const std::vector<Expr>& args = index->args;
  Expr total = word(index->op == Op::product ? 1 : 0);
  if (index->op == Op::sum) {
    Expr uniform = index->integer;
    for (size_t i = 0; i < args.size(); ++i) {
      if (varies(args[i])) total = total + lower_index(args[i]) * word(index->numbers[i]);
      if (!varies(args[i])) uniform = uniform + args[i] * index->numbers[i];
    }
    return total + lower_index(uniform);
  }
  if (index->op == Op::product) {
    for (const Expr& factor : args) total = total * lower_index(factor);
    return total;
  }
  const bool fits =
      args.size() == 2 && args[0]->type == Type{} && fits_int32(args[0]->range) && fits_int32(args[1]->range);
  if (fits && (index->op == Op::min || index->op == Op::max))
    return apply(index->op, {lower_index(args[0]), lower_index(args[1])});
  if (fits && index->op == Op::floor_div && args[0]->range.min >= 0 && args[1]->range.min > 0) {
    // Neighbouring lanes cross at most one multiple of a large divisor.
    if (args[1].as_integer() >= lanes_.count && fixed_stride(args[0], lanes_.lane) == 1) {
      const Expr first = at_first_lane(args[0]);
      const Expr room =
          cast(DType::int32, args[1] - 1 - first % args[1]) - ramp(DType::int32, lanes_.count, 1);
      return cast(DType::int32, first / args[1]) - apply(Op::shift_right, {room, 31});
    }
    const auto natural = [&](const Expr& arg) { return cast(DType::uint32, lower_index(arg)); };
    return cast(DType::int32, apply(Op::div, {natural(args[0]), natural(args[1])}));
  }
  return cast(DType::int32, lower(index));
}

// Indices compare as int32 where they fit, so that a mask takes one register and not two.
Expr Vectorizer::lower_comparison(const Expr& expr) {
  const Expr& left = expr->args[0];
  const Expr& right = expr->args[1];
  if (left->type != Type{} || !fits_int32(left->range) || !fits_int32(right->range) || !varies(expr))
    return {};
  const Expr slack = without_quotient(right - left - (expr->op == Op::less ? 1 : 0), lanes_.lane);
  const std::optional<int64_t> stride = fixed_stride(slack, lanes_.lane);
  if (!fits_int32(slack->range)) return {};
  if (!stride) return lower_index(slack) >= 0;
  return ramp(DType::int32, lanes_.count, -*stride) <= cast(DType::int32, at_first_lane(slack));
}

// One address if the lanes are adjacent, else one for each lane.
Expr Vectorizer::address_of(const Memory& memory, const Expr& position, DType dtype) {
  const int64_t bytes = size_of(dtype);
  const std::optional<int64_t> stride = fixed_stride(position, lanes_.lane);
  if (!stride) {
    const bool is_narrow = target_.address_bytes() == 4 || fits_int32(position->range);
    return offset(memory.address,
                  broadcast(is_narrow ? lower_index(position) : lower(position), lanes_.count), bytes);
  }
  Expr first = offset(memory.address, at_first_lane(position), bytes);
  if (*stride == 1 || lanes_.lane.is(0)) return first;
  const bool narrow = fits_int32({-std::abs(*stride) * lanes_.count, std::abs(*stride) * lanes_.count});
  return offset(first, ramp(narrow ? DType::int32 : DType::int64, lanes_.count, *stride), bytes);
}

Expr Vectorizer::lower_element(const Expr& expr) {
  if (const auto found = held_.find(expr->integer); found != held_.end()) return found->second;
  const Memory& memory = memory_of(expr->integer);
  const DType dtype = expr->type.dtype;
  const Expr position = position_of(memory.layout, {expr->args.begin() + 2, expr->args.end()});
  const Expr valid = lower(expr->args[0]);
  const Expr otherwise = lower(expr->args[1]);
  if (varies(position) || valid->type.lanes > 1) {
    return load({dtype, lanes_.count}, address_of(memory, position, dtype), memory.invariant,
                valid && lanes_.mask(), otherwise);
  }
  const Expr address = offset(memory.address, lower(position), size_of(dtype));
  if (target_.is_gpu() && otherwise->type.lanes == 1)
    return load({dtype}, address, memory.invariant, valid, otherwise);
  return select(valid, load({dtype}, address, memory.invariant, valid), otherwise);
}

void Vectorizer::store(const Memory& memory, const Indices& indices, const Expr& value, const Lanes& lanes) {
  start(lanes);
  const Expr address = address_of(memory, position_of(memory.layout, indices), value->type.dtype);
  const Expr vector = broadcast(value, lanes.count);
  // Without mask registers a masked store is microcoded on some processors, and a shorter vector is not.
  if (!target_.has_mask_registers && address->type.lanes == 1 && lanes.active.as_integer()) {
    b_.store(address, slice_lanes(vector, 0, lanes.active->integer));
  } else {
    b_.store(address, vector, lanes.full() ? lanes.live : lanes.mask());
  }
}

void Vectorizer::store(const Memory& memory, const std::vector<Piece>& pieces) {
  constexpr size_t kTogether = 4;  // More would spill.
  for (size_t first = 0; first < pieces.size(); first += kTogether) {
    std::vector<Expr> values(std::min(kTogether, pieces.size() - first));
    for (size_t k = 0; k < values.size(); ++k) values[k] = pieces[first + k].value;
    values = b_.let_together(std::move(values));
    for (size_t k = 0; k < values.size(); ++k)
      store(memory, pieces[first + k].indices, values[k], pieces[first + k].lanes);
  }
}

void Vectorizer::finish(std::vector<Piece> pieces) {
  for (Piece& piece : pieces) {
    auto tensor = std::ssize(definition_.inputs);
    for (auto stage = definition_.stages.begin() + 1; stage != definition_.stages.end(); ++stage) {
      hold(tensor++, piece.value);
      piece.value = value(substitute(stage->body, stage->axes, piece.indices), piece.lanes);
    }
  }
  store(output_, pieces);
}

int64_t reserve(int64_t& scratch_bytes, const Expr& bytes) {
  const int64_t start = scratch_bytes;
  scratch_bytes += hone_aligned(bytes->range.max);
  return start;
}

}  // namespace hone
