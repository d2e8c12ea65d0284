#include "compiler/codegen/translate_expr.h"

#include "support/error.h"
#include "support/small_float.h"

namespace hone::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

Error untranslatable(const Expr& expr) {
  return failure("internal error: cannot generate code for " + to_string(expr));
}

}  // namespace

void mark_invariant(llvm::LoadInst* load) {
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(load->getContext(), {}));
}

llvm::Type* ExprTranslator::type_of(Type type) const {
  llvm::Type* scalar = nullptr;
  switch (type.dtype) {
    case DType::boolean: scalar = ir_.getInt1Ty(); break;
    case DType::float16: scalar = ir_.getHalfTy(); break;
    case DType::float32: scalar = ir_.getFloatTy(); break;
    case DType::float64: scalar = ir_.getDoubleTy(); break;
    case DType::address: scalar = ir_.getPtrTy(); break;
    // A bfloat16 is only stored and converted, so it is represented as an i16.
    default: scalar = ir_.getIntNTy(8 * size_of(type.dtype));
  }
  return type.lanes == 1 ? scalar : llvm::FixedVectorType::get(scalar, type.lanes);
}

void ExprTranslator::bind(const Expr& variable, Value* value, int64_t multiple) {
  if (llvm::isa<llvm::Instruction, llvm::Argument>(value) && !value->hasName())
    value->setName(variable->name);
  bindings_[variable->name] = {value, false, bindings_.size(), multiple};
}

void ExprTranslator::bind_slot(const Expr& variable, Value* slot) {
  bindings_[variable->name] = {slot, true, bindings_.size()};
}

Value* ExprTranslator::value(const Expr& expr) {
  if (const auto found = values_.find(expr); found != values_.end()) return found->second;
  Value* translated = narrows(expr) ? ir_.CreateSExt(low_half(expr), ir_.getInt64Ty()) : translate(expr);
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
      if (!dimensions_.empty()) return dimensions_.at(expr->integer);
      llvm::Type* type = ir_.getInt64Ty();
      llvm::LoadInst* extent = ir_.CreateLoad(type, ir_.CreateConstGEP1_64(type, dims_, expr->integer));
      mark_invariant(extent);
      return extent;
    }
    case Op::sum: return sum(expr, false);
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
      return instructions_.select(condition, then, arg(2));
    }
    case Op::cast: return convert(expr);
    case Op::bitcast: return ir_.CreateBitCast(arg(0), type_of(expr->type));
    case Op::offset: return address(expr);
    case Op::load: return load(expr);
    case Op::broadcast: return instructions_.splat(arg(0), expr->type.lanes);
    case Op::shuffle: return shuffle(expr);
    case Op::lookup:
      return instructions_.lookup(value(bitcast(DType::float32, lane_list(DType::int32, expr->numbers))),
                                  arg(0));
    case Op::clip_to_byte: return instructions_.clip_to_byte(arg(0));
    case Op::table: return instructions_.table(expr->numbers, arg(0));
    case Op::gpu: {
      std::vector<Value*> args;
      for (const Expr& operand : expr->args) args.push_back(value(operand));
      return instructions_.gpu_operation(static_cast<GpuOp>(expr->integer), type_of(expr->type), args);
    }
    case Op::dot: {
      Value* total = arg(0);
      Value* left = arg(1);
      Value* native = instructions_.dot(static_cast<Word>(expr->integer), total, left, arg(2));
      return native != nullptr ? native : value(written_out(expr));
    }
    default: return is_float(expr->type.dtype) ? float_operation(expr) : integer_operation(expr);
  }
}

Value* ExprTranslator::constant(const Expr& expr) {
  const auto whole = [&](Type type, int64_t number) {
    return llvm::ConstantInt::get(type_of(type),
                                  llvm::APInt(64, number).zextOrTrunc(type_of(type)->getScalarSizeInBits()));
  };
  if (expr->op == Op::constant) {
    if (expr->type.dtype == DType::bfloat16) return whole(expr->type, to_bfloat16(expr->real));
    if (is_float(expr->type.dtype)) return llvm::ConstantFP::get(type_of(expr->type), expr->real);
    return whole(expr->type, expr->integer);
  }
  std::vector<llvm::Constant*> lanes;
  for (const int64_t number : expr->numbers) lanes.push_back(whole({expr->type.dtype}, number));
  return llvm::ConstantVector::get(lanes);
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
    case Op::min: return instructions_.select(ir_.CreateFCmpOLT(args[1], args[0]), args[1], args[0]);
    case Op::max: return instructions_.select(ir_.CreateFCmpOGT(args[1], args[0]), args[1], args[0]);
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
    case Op::mul: return instructions_.multiply(a, b);
    case Op::multiply_high: return instructions_.multiply_high(a, b);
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

// LLVM does not strength-reduce an address that contains a division by a variable, such as the start of a
// thread's range. The freeze hides the division.
Value* ExprTranslator::divide_naturals(Value* a, Value* b) {
  Value* quotient = ir_.CreateUDiv(a, b);
  return llvm::isa<llvm::Constant>(b) ? quotient : ir_.CreateFreeze(quotient);
}

// The processor traps on a divisor of 0, and on one of -1 when the quotient overflows.
Value* ExprTranslator::divide(const Expr& expr) {
  const Expr& dividend = expr->args[0];
  const Expr& divisor = expr->args[1];
  Value* a = value(dividend);
  Value* b = value(divisor);
  if (dividend->range.min >= 0 && divisor->range.min > 0) return divide_naturals(a, b);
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
  const bool low = narrows(expr->args[0]) && narrows(expr->args[1]);
  Value* left = low ? low_half(expr->args[0]) : value(expr->args[0]);
  return ir_.CreateCmp(predicate, left, low ? low_half(expr->args[1]) : value(expr->args[1]));
}

Value* ExprTranslator::convert(const Expr& expr) {
  DType from = expr->args[0]->type.dtype;
  const DType to = expr->type.dtype;
  llvm::Type* type = type_of(expr->type);
  Value* source = value(expr->args[0]);
  if (from == DType::bfloat16) {
    const Expr bits = cast(DType::uint32, bitcast(DType::uint16, expr->args[0]));
    return value(cast(to, bitcast(DType::float32, apply(Op::shift_left, {bits, 16}))));
  }
  if (to == DType::bfloat16) {
    const Expr wide = cast(DType::float32, expr->args[0]);
    Value* native = instructions_.to_bfloat16(value(wide));
    return native != nullptr ? native : value(cast(DType::uint16, bfloat16_bits(wide)));
  }
  if (to == DType::boolean) {
    Value* zero = llvm::Constant::getNullValue(source->getType());
    return is_float(from) ? ir_.CreateFCmpUNE(source, zero) : ir_.CreateICmpNE(source, zero);
  }
  // The processor converts float16 only to and from float32, and there is no compiler runtime to call.
  if ((from == DType::float16 || to == DType::float16) && from != DType::float32 && to != DType::float32) {
    source = value(cast(DType::float32, expr->args[0]));
    // The fence stops LLVM from merging the two conversions. On Hexagon, LLVM 22 hangs on the fence, and does
    // not merge them anyway.
    if (to == DType::float16 && !is_narrow_) source = ir_.CreateArithmeticFence(source, source->getType());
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
  if (lanes.size() > 1) return instructions_.shuffle(a, b, lanes);
  const int width = expr->args[0]->type.lanes;
  return ir_.CreateExtractElement(lanes[0] < width ? a : b, lanes[0] % width);
}

}  // namespace hone::codegen
