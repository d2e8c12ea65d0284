#include "compiler/codegen/translate_expr.h"

#include <llvm/IR/IntrinsicsX86.h>

#include <algorithm>

#include "compiler/codegen/instructions.h"
#include "support/error.h"

namespace hone::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Error untranslatable(const Expr& expr) {
  return failure("internal error: cannot generate code for " + to_string(expr));
}

Type stored_type(Type type) { return {type.dtype == DType::boolean ? DType::uint8 : type.dtype, type.lanes}; }

void mark_invariant(llvm::LoadInst* load) {
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(load->getContext(), {}));
}

}  // namespace

llvm::Type* ExprTranslator::type_of(Type type) const {
  llvm::Type* scalar = nullptr;
  switch (type.dtype) {
    case DType::boolean: scalar = ir_.getInt1Ty(); break;
    case DType::float16: scalar = ir_.getHalfTy(); break;
    case DType::float32: scalar = ir_.getFloatTy(); break;
    case DType::float64: scalar = ir_.getDoubleTy(); break;
    case DType::address: scalar = ir_.getPtrTy(); break;
    case DType::bfloat16: throw bad_input("bfloat16 tensors are not supported");
    default: scalar = ir_.getIntNTy(8 * size_of(type.dtype));
  }
  return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
}

void ExprTranslator::bind(const Expr& variable, Value* value) {
  if (llvm::isa<llvm::Instruction, llvm::Argument>(value) && !value->hasName())
    value->setName(variable->name);
  bindings_[variable->name] = {value, false, bindings_.size()};
}

void ExprTranslator::bind_slot(const Expr& variable, Value* slot) {
  bindings_[variable->name] = {slot, true, bindings_.size()};
}

Value* ExprTranslator::value(const Expr& expr) {
  if (const auto found = values_.find(expr); found != values_.end()) return found->second;
  Value* translated = translate(expr);
  return values_[expr] = translated;
}

Value* ExprTranslator::translate(const Expr& expr) {
  const auto arg = [&](size_t i) { return value(expr->args[i]); };
  switch (expr->op) {
    case Op::constant:
    case Op::lane_list: return constant(expr);
    case Op::variable: {
      const auto found = bindings_.find(expr->name);
      if (found == bindings_.end()) throw untranslatable(expr);
      const Binding& binding = found->second;
      return binding.is_slot ? ir_.CreateLoad(type_of(expr->type), binding.value) : binding.value;
    }
    case Op::dimension: {
      llvm::Type* type = ir_.getInt64Ty();
      llvm::LoadInst* extent = ir_.CreateLoad(type, ir_.CreateConstGEP1_64(type, dims_, expr->integer));
      mark_invariant(extent);
      return extent;
    }
    case Op::sum: return sum(expr);
    case Op::product: {
      Value* product = arg(0);
      for (size_t i = 1; i < expr->args.size(); ++i) product = ir_.CreateMul(product, arg(i));
      return product;
    }
    case Op::less:
    case Op::less_equal:
    case Op::equal: return compare(expr);
    case Op::select: {
      Value* condition = arg(0);
      Value* then = arg(1);
      return ir_.CreateSelect(condition, then, arg(2));
    }
    case Op::cast: return convert(expr);
    case Op::bitcast: return ir_.CreateBitCast(arg(0), type_of(expr->type));
    case Op::offset: return address(expr);
    case Op::load: return load(expr);
    case Op::broadcast: return ir_.CreateVectorSplat(expr->type.lanes, arg(0));
    case Op::shuffle: return shuffle(expr);
    case Op::lookup: return lookup(expr);
    case Op::clip_to_byte: return emit_clip_to_byte(ir_, target_, arg(0));
    case Op::table: return emit_table(ir_, expr->numbers, arg(0));
    case Op::dot: {
      Value* total = arg(0);
      Value* left = arg(1);
      Value* native = emit_dot(ir_, target_, static_cast<Word>(expr->integer), total, left, arg(2));
      return native != nullptr ? native : value(written_out(expr));
    }
    default: return is_float(expr->type.dtype) ? float_operation(expr) : integer_operation(expr);
  }
}

Value* ExprTranslator::constant(const Expr& expr) {
  const auto whole = [&](Type type, int64_t number) {
    return llvm::ConstantInt::get(type_of(type), number, /*IsSigned=*/false, /*ImplicitTrunc=*/true);
  };
  if (expr->op == Op::constant) {
    if (is_float(expr->type.dtype)) return llvm::ConstantFP::get(type_of(expr->type), expr->real);
    return whole(expr->type, expr->integer);
  }
  std::vector<llvm::Constant*> lanes;
  for (const int64_t number : expr->numbers) lanes.push_back(whole({expr->type.dtype}, number));
  return llvm::ConstantVector::get(lanes);
}

size_t ExprTranslator::age_of(const Expr& expr) {
  if (ages_.contains(expr)) return ages_.at(expr);
  if (expr->op == Op::variable) {
    const auto found = bindings_.find(expr->name);
    return found == bindings_.end() ? 0 : found->second.age;
  }
  size_t age = 0;
  for (const Expr& arg : expr->args) age = std::max(age, age_of(arg));
  return ages_[expr] = age;
}

// Terms of outer loops come first, so that their partial sums can be hoisted.
Value* ExprTranslator::sum(const Expr& expr) {
  std::vector<std::pair<size_t, size_t>> order;
  for (size_t i = 0; i < expr->args.size(); ++i) order.emplace_back(age_of(expr->args[i]), i);
  std::ranges::sort(order);
  Value* total = nullptr;
  for (const auto& [age, i] : order) {
    Value* term = value(expr->args[i]);
    if (expr->numbers[i] != 1) term = ir_.CreateMul(term, ir_.getInt64(expr->numbers[i]));
    total = total == nullptr ? term : ir_.CreateAdd(total, term);
  }
  return expr->integer == 0 ? total : ir_.CreateAdd(total, ir_.getInt64(expr->integer));
}

// The constant part is added last, so that neighbouring accesses share a register and differ in displacement.
Value* ExprTranslator::address(const Expr& expr) {
  llvm::Type* element = ir_.getIntNTy(8 * expr->integer);
  const Expr& index = expr->args[1];
  const int64_t fixed = index->op == Op::sum ? index->integer : 0;
  Value* base = value(expr->args[0]);
  Value* moved = ir_.CreateGEP(element, base, value(fixed == 0 ? index : index - fixed));
  return fixed == 0 ? moved : ir_.CreateGEP(element, moved, ir_.getInt64(fixed));
}

Value* ExprTranslator::float_operation(const Expr& expr) {
  std::vector<Value*> args;
  for (const Expr& arg : expr->args) args.push_back(value(arg));
  const auto call = [&](intrinsic::ID id) { return ir_.CreateIntrinsic(id, {type_of(expr->type)}, args); };
  switch (expr->op) {
    case Op::add: return ir_.CreateFAdd(args[0], args[1]);
    case Op::sub: return ir_.CreateFSub(args[0], args[1]);
    case Op::mul: return ir_.CreateFMul(args[0], args[1]);
    case Op::div: return ir_.CreateFDiv(args[0], args[1]);
    case Op::min: return ir_.CreateSelect(ir_.CreateFCmpOLT(args[1], args[0]), args[1], args[0]);
    case Op::max: return ir_.CreateSelect(ir_.CreateFCmpOGT(args[1], args[0]), args[1], args[0]);
    case Op::neg: return ir_.CreateFNeg(args[0]);
    case Op::fma: return call(intrinsic::fma);
    case Op::abs: return call(intrinsic::fabs);
    case Op::sqrt: return call(intrinsic::sqrt);
    case Op::floor: return call(intrinsic::floor);
    case Op::ceil: return call(intrinsic::ceil);
    case Op::round: return call(intrinsic::roundeven);
    default: throw untranslatable(expr);
  }
}

Value* ExprTranslator::integer_operation(const Expr& expr) {
  if (expr->op == Op::div || expr->op == Op::floor_div) return divide(expr);
  Value* a = value(expr->args.front());
  Value* b = value(expr->args.back());
  const bool is_signed = is_signed_integer(expr->type.dtype);
  const auto number = [&](int64_t whole) { return constant(integer(whole, expr->type)); };
  const int64_t width = 8 * size_of(expr->type.dtype);
  const auto unless_all_out = [&](Value* shifted) {
    return ir_.CreateSelect(ir_.CreateICmpULT(b, number(width)), shifted, number(0));
  };
  switch (expr->op) {
    case Op::add: return ir_.CreateAdd(a, b);
    case Op::sub: return ir_.CreateSub(a, b);
    case Op::mul: return ir_.CreateMul(a, b);
    case Op::multiply_high: return emit_multiply_high(ir_, a, b);
    case Op::min: return ir_.CreateBinaryIntrinsic(is_signed ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::max: return ir_.CreateBinaryIntrinsic(is_signed ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::neg: return ir_.CreateNeg(a);
    case Op::abs: return is_signed ? ir_.CreateBinaryIntrinsic(intrinsic::abs, a, ir_.getFalse()) : a;
    case Op::bit_and: return ir_.CreateAnd(a, b);
    case Op::bit_or: return ir_.CreateOr(a, b);
    case Op::bit_xor: return ir_.CreateXor(a, b);
    case Op::shift_left: return unless_all_out(ir_.CreateShl(a, b));
    case Op::shift_right:
      if (!is_signed) return unless_all_out(ir_.CreateLShr(a, b));
      return ir_.CreateAShr(a, ir_.CreateBinaryIntrinsic(intrinsic::umin, b, number(width - 1)));
    default: throw untranslatable(expr);
  }
}

// The processor traps on a divisor of 0, and on one of -1 when the quotient overflows.
Value* ExprTranslator::divide(const Expr& expr) {
  const Expr& dividend = expr->args[0];
  const Expr& divisor = expr->args[1];
  Value* a = value(dividend);
  Value* b = value(divisor);
  if (dividend->range.min >= 0 && divisor->range.min > 0) return ir_.CreateUDiv(a, b);
  const auto number = [&](int64_t whole) { return constant(integer(whole, expr->type)); };
  Value* by_zero = ir_.CreateICmpEQ(b, number(0));
  if (!is_signed_integer(expr->type.dtype)) {
    Value* quotient = ir_.CreateUDiv(a, ir_.CreateSelect(by_zero, number(1), b));
    return ir_.CreateSelect(by_zero, number(0), quotient);
  }
  Value* trivial = ir_.CreateOr(by_zero, ir_.CreateICmpEQ(b, number(-1)));
  Value* safe = ir_.CreateSelect(trivial, number(1), b);
  Value* quotient = ir_.CreateSDiv(a, safe);
  if (expr->op == Op::floor_div) {
    Value* rounded_up = ir_.CreateICmpSLT(ir_.CreateSRem(a, safe), number(0));
    quotient = ir_.CreateAdd(quotient, ir_.CreateSExt(rounded_up, a->getType()));
  }
  return ir_.CreateSelect(trivial, ir_.CreateMul(a, b), quotient);
}

Value* ExprTranslator::compare(const Expr& expr) {
  using Compare = llvm::CmpInst;
  const DType dtype = expr->args[0]->type.dtype;
  const auto pick = [&](auto real, auto with_sign, auto without) {
    return is_float(dtype) ? real : is_signed_integer(dtype) ? with_sign : without;
  };
  const auto predicate = expr->op == Op::less ? pick(Compare::FCMP_OLT, Compare::ICMP_SLT, Compare::ICMP_ULT)
                         : expr->op == Op::equal
                             ? pick(Compare::FCMP_OEQ, Compare::ICMP_EQ, Compare::ICMP_EQ)
                             : pick(Compare::FCMP_OLE, Compare::ICMP_SLE, Compare::ICMP_ULE);
  Value* left = value(expr->args[0]);
  return ir_.CreateCmp(predicate, left, value(expr->args[1]));
}

Value* ExprTranslator::convert(const Expr& expr) {
  DType from = expr->args[0]->type.dtype;
  const DType to = expr->type.dtype;
  llvm::Type* type = type_of(expr->type);
  Value* source = value(expr->args[0]);
  if (to == DType::boolean) {
    Value* zero = llvm::Constant::getNullValue(source->getType());
    return is_float(from) ? ir_.CreateFCmpUNE(source, zero) : ir_.CreateICmpNE(source, zero);
  }
  // The processor converts float16 only to and from float32, and there is no compiler runtime to call.
  if ((from == DType::float16 || to == DType::float16) && from != DType::float32 && to != DType::float32) {
    source = value(cast(DType::float32, expr->args[0]));
    if (to == DType::float16) source = ir_.CreateArithmeticFence(source, source->getType());
    from = DType::float32;
  }
  if (is_float(from) && is_float(to)) return ir_.CreateFPCast(source, type);
  if (is_float(from)) {
    return ir_.CreateIntrinsic(is_signed_integer(to) ? intrinsic::fptosi_sat : intrinsic::fptoui_sat,
                               {type, source->getType()}, {source});
  }
  if (!is_float(to)) return ir_.CreateIntCast(source, type, is_signed_integer(from));
  return is_signed_integer(from) ? ir_.CreateSIToFP(source, type) : ir_.CreateUIToFP(source, type);
}

Value* ExprTranslator::shuffle(const Expr& expr) {
  Value* a = value(expr->args[0]);
  Value* b = value(expr->args[1]);
  const std::vector<int> lanes(expr->numbers.begin(), expr->numbers.end());
  if (lanes.size() > 1) return ir_.CreateShuffleVector(a, b, lanes);
  const int width = expr->args[0]->type.lanes;
  return ir_.CreateExtractElement(lanes[0] < width ? a : b, lanes[0] % width);
}

Value* ExprTranslator::lookup(const Expr& expr) {
  Value* table = value(bitcast(DType::float32, lane_list(DType::int32, expr->numbers)));
  Value* index = value(expr->args[0]);
  const int lanes = expr->type.lanes;
  if (has_avx512_ && lanes == 16)
    return ir_.CreateIntrinsic(intrinsic::x86_avx512_permvar_sf_512, {table, index});
  Value* wrapped = ir_.CreateAnd(index, lanes - 1);
  Value* result = table;
  for (int lane = 0; lane < lanes; ++lane) {
    Value* entry = ir_.CreateExtractElement(table, ir_.CreateExtractElement(wrapped, lane));
    result = ir_.CreateInsertElement(result, entry, lane);
  }
  return result;
}

Value* ExprTranslator::as_stored(Value* value, Type type) {
  return type.dtype == DType::boolean ? ir_.CreateZExt(value, type_of(stored_type(type))) : value;
}

// LLVM's masked accesses take only vectors.
Value* ExprTranslator::as_vector(Value* value) {
  return value->getType()->isVectorTy() ? value : ir_.CreateVectorSplat(1, value);
}

// With AVX2, LLVM 22 may find late that part of a mask is constant, misread its idle lanes as active, and
// read them. The fence hides the mask from it.
Value* ExprTranslator::mask_for(const Expr& mask, DType element) {
  Value* lanes = as_vector(value(mask));
  if (has_avx512_ || llvm::isa<llvm::Constant>(lanes) || mask->type.lanes == 1 || size_of(element) < 4)
    return lanes;
  const bool wide = size_of(element) == 8;
  llvm::Type* bits = type_of({wide ? DType::int64 : DType::int32, mask->type.lanes});
  llvm::Type* floats = type_of({wide ? DType::float64 : DType::float32, mask->type.lanes});
  Value* fenced = ir_.CreateArithmeticFence(ir_.CreateBitCast(ir_.CreateSExt(lanes, bits), floats), floats);
  return ir_.CreateIsNeg(ir_.CreateBitCast(fenced, bits));
}

Value* ExprTranslator::load(const Expr& expr) {
  llvm::Type* type = type_of(stored_type(expr->type));
  const llvm::Align alignment(size_of(expr->type.dtype));
  Value* source = value(expr->args[0]);
  const bool masked = expr->args.size() > 1;
  Value* mask = masked ? mask_for(expr->args[1], expr->type.dtype) : nullptr;
  Value* otherwise = masked ? as_vector(as_stored(value(expr->args[2]), expr->type)) : nullptr;
  Value* loaded = nullptr;
  if (expr->args[0]->type.lanes > 1) {
    loaded = ir_.CreateMaskedGather(type, source, alignment, mask, otherwise);
  } else if (masked) {
    loaded = ir_.CreateMaskedLoad(otherwise->getType(), source, alignment, mask, otherwise);
    if (expr->type.lanes == 1) loaded = ir_.CreateExtractElement(loaded, uint64_t{0});
  } else {
    llvm::LoadInst* plain = ir_.CreateAlignedLoad(type, source, alignment);
    if (expr->integer != 0) mark_invariant(plain);
    loaded = plain;
  }
  return expr->type.dtype == DType::boolean ? ir_.CreateIsNotNull(loaded) : loaded;
}

void ExprTranslator::store(const Expr& address, const Expr& stored, const Expr& mask) {
  const llvm::Align alignment(size_of(stored->type.dtype));
  Value* data = as_stored(value(stored), stored->type);
  Value* destination = value(address);
  Value* lanes = mask.defined() ? mask_for(mask, stored->type.dtype) : nullptr;
  if (address->type.lanes > 1) {
    ir_.CreateMaskedScatter(data, destination, alignment, lanes);
  } else if (lanes != nullptr) {
    ir_.CreateMaskedStore(as_vector(data), destination, alignment, lanes);
  } else {
    ir_.CreateAlignedStore(data, destination, alignment);
  }
}

}  // namespace hone::codegen
