#include "compiler/codegen/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>

#include <algorithm>

#include "compiler/codegen/llvm_versions.h"
#include "support/error.h"

namespace hone::codegen {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

unsigned lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector != nullptr ? vector->getNumElements() : 1;
}

Value* Instructions::call(intrinsic::ID id, std::vector<Value*> args, llvm::ArrayRef<llvm::Type*> overloads) {
  llvm::Function* callee = declare_intrinsic(ir.GetInsertBlock()->getModule(), id, overloads);
  for (size_t i = 0; i < args.size(); ++i) args[i] = ir.CreateBitCast(args[i], callee->getArg(i)->getType());
  return ir.CreateCall(callee, args);
}

Value* Instructions::hidden(Value* value, const std::string& kind) {
  auto* type = llvm::FunctionType::get(value->getType(), {value->getType()}, false);
  llvm::CallInst* held = ir.CreateCall(llvm::InlineAsm::get(type, "", "=" + kind + ",0", false), {value});
  held->setDoesNotAccessMemory();
  held->setDoesNotThrow();
  held->addFnAttr(llvm::Attribute::WillReturn);
  return held;
}

Value* Instructions::slice(Value* vector, unsigned first, unsigned lanes) {
  if (first == 0 && lanes == lanes_of(vector)) return vector;
  const unsigned taken = std::min(lanes, lanes_of(vector) - first);
  return ir.CreateShuffleVector(vector, llvm::createSequentialMask(first, taken, lanes - taken));
}

Value* Instructions::as_lanes_of(llvm::Type* element, Value* vector) {
  const unsigned bits = lanes_of(vector) * vector->getType()->getScalarSizeInBits();
  return ir.CreateBitCast(vector, llvm::FixedVectorType::get(element, bits / element->getScalarSizeInBits()));
}

Value* Instructions::in_pieces(unsigned lanes, const std::vector<Value*>& operands,
                               const std::function<Value*(const std::vector<Value*>&)>& operation) {
  const unsigned all = lanes_of(operands[0]);
  std::vector<Value*> results;
  for (unsigned first = 0; first < all; first += lanes) {
    std::vector<Value*> pieces = operands;
    for (Value*& piece : pieces) piece = slice(piece, first, lanes);
    results.push_back(operation(pieces));
  }
  return slice(results.size() == 1 ? results[0] : llvm::concatenateVectors(ir, results), 0, all);
}

Value* Instructions::multiply_high(Value* a, Value* b) {
  llvm::Type* wide = a->getType()->getWithNewBitWidth(64);
  Value* left = ir.CreateSExt(a, wide);
  return ir.CreateTrunc(ir.CreateAShr(ir.CreateMul(left, ir.CreateSExt(b, wide)), 32), a->getType());
}

Value* Instructions::clip_to_byte(Value* value) {
  const auto bound = [&](int number) { return llvm::ConstantInt::get(value->getType(), number); };
  Value* raised = ir.CreateBinaryIntrinsic(intrinsic::smax, value, bound(0));
  return ir.CreateTrunc(ir.CreateBinaryIntrinsic(intrinsic::smin, raised, bound(255)),
                        value->getType()->getWithNewBitWidth(8));
}

llvm::GlobalVariable* Instructions::table_in_memory(const std::vector<int64_t>& entries,
                                                    unsigned address_space) {
  llvm::Module& module = *ir.GetInsertBlock()->getModule();
  const std::vector<uint32_t> words(entries.begin(), entries.end());
  llvm::Constant* contents = llvm::ConstantDataArray::get(ir.getContext(), words);
  for (llvm::GlobalVariable& known : module.globals()) {
    if (known.isConstant() && known.hasInitializer() && known.getInitializer() == contents) return &known;
  }
  return new llvm::GlobalVariable(module, contents->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                  contents, "table", nullptr, llvm::GlobalValue::NotThreadLocal,
                                  address_space);
}

Value* Instructions::table(const std::vector<int64_t>& entries, Value* index) {
  llvm::Type* type = index->getType()->getWithNewBitWidth(32);
  Value* address = ir.CreateGEP(ir.getInt32Ty(), table_in_memory(entries, 0), ir.CreateZExt(index, type));
  if (type->isVectorTy()) return ir.CreateMaskedGather(type, address, llvm::Align(4));
  return ir.CreateLoad(type, address);
}

Value* Instructions::table_by_bytes(const std::vector<int64_t>& entries, Value* index, int most,
                                    const std::function<Value*(const Bytes&)>& look_up) {
  const auto [least, largest] = std::ranges::minmax(entries);
  const int64_t base = least >= 0 && largest < 256 ? 0 : least;
  int planes = 1;
  while ((largest - base) >> 8 * planes != 0) ++planes;
  if (planes > most) return nullptr;
  llvm::Type* type = index->getType()->getWithNewBitWidth(32);
  Value* total = llvm::ConstantInt::getSigned(type, base);
  for (int plane = 0; plane < planes; ++plane) {
    Bytes bytes{};
    std::ranges::transform(entries, bytes.begin(),
                           [&](int64_t entry) { return (entry - base) >> 8 * plane; });
    total = ir.CreateAdd(ir.CreateShl(ir.CreateZExt(look_up(bytes), type), uint64_t{8} * plane), total);
  }
  return total;
}

Value* Instructions::lookup(Value* table, Value* index) {
  const unsigned lanes = lanes_of(index);
  Value* wrapped = ir.CreateAnd(index, lanes - 1);
  Value* result = table;
  for (unsigned lane = 0; lane < lanes; ++lane) {
    Value* entry = ir.CreateExtractElement(table, ir.CreateExtractElement(wrapped, lane));
    result = ir.CreateInsertElement(result, entry, lane);
  }
  return result;
}

Value* Instructions::load(llvm::Type* type, const Access& access, Value* otherwise) {
  if (access.is_gather())
    return ir.CreateMaskedGather(type, access.address, access.alignment, access.mask, otherwise);
  if (access.mask == nullptr) return ir.CreateAlignedLoad(type, access.address, access.alignment);
  return ir.CreateMaskedLoad(type, access.address, access.alignment, access.mask, otherwise);
}

void Instructions::store(Value* value, const Access& access) {
  if (access.is_gather()) {
    ir.CreateMaskedScatter(value, access.address, access.alignment, access.mask);
  } else if (access.mask != nullptr) {
    ir.CreateMaskedStore(value, access.address, access.alignment, access.mask);
  } else {
    ir.CreateAlignedStore(value, access.address, access.alignment);
  }
}

void Instructions::prefetch(Value* address, int64_t level, int64_t bytes) {
  for (int64_t line = 0; line < bytes; line += target.cache_line_bytes) {
    Value* next = line == 0 ? address : ir.CreateConstGEP1_64(ir.getInt8Ty(), address, line);
    ir.CreateIntrinsic(intrinsic::prefetch, {ir.getPtrTy()},
                       {next, ir.getInt32(0), ir.getInt32(4 - level), ir.getInt32(1)});
  }
}

void Instructions::tile_statement(const std::vector<Value*>& /*args*/) {
  throw failure("internal error: " + target.name + " has no tiles");
}

Value* Instructions::gpu_operation(GpuOp /*op*/, llvm::Type* /*type*/, const std::vector<Value*>& /*args*/) {
  throw failure("internal error: " + target.name + " has no warps");
}

void Instructions::gpu_statement(loop::Action /*action*/, const std::vector<Value*>& /*args*/) {
  throw failure("internal error: " + target.name + " has no blocks");
}

Expr written_out(const Expr& dot) {
  const auto word = static_cast<Word>(dot->integer);
  ensure(word != Word::byte_matrices && word != Word::bfloat_matrices && word != Word::signed_byte_matrices,
         "only a target that has them multiplies matrices");
  if (word == Word::bytes_in_halves) {
    const auto halves = [&](size_t k, DType dtype) { return reinterpret(dtype, dot->args[k]); };
    const Expr left = halves(1, DType::uint16);
    const Expr right = halves(2, DType::int16);
    const auto high = [](const Expr& both) {
      return bitcast(DType::int16, apply(Op::shift_right, {both, 8}));
    };
    const auto low = [&](const Expr& both) { return high(apply(Op::shift_left, {both, 8})); };
    return reinterpret(DType::int32,
                       halves(0, DType::int16) + low(left) * low(right) + high(left) * high(right));
  }
  if (word == Word::float16s) {
    const auto wide = [&](size_t k) {
      return cast(DType::float32, reinterpret(DType::float16, dot->args[k]));
    };
    return reinterpret(DType::int32, cast(DType::float16, fma(wide(1), wide(2), wide(0))));
  }
  const int bits = word == Word::halves || word == Word::bfloats ? 16 : 8;
  Expr total = dot->args[0];
  for (int low = 32 - bits; low >= 0; low -= bits) {
    const auto field = [&](const Expr& packed, bool is_signed) {
      const Expr value =
          apply(Op::shift_right, {apply(Op::shift_left, {packed, 32 - bits - low}), 32 - bits});
      if (word == Word::bfloats) return bitcast(DType::float32, apply(Op::shift_left, {value, 16}));
      return is_signed ? value : apply(Op::bit_and, {value, 255});
    };
    total = total + field(dot->args[1], bits == 16 || word == Word::signed_bytes) *
                        field(dot->args[2], word != Word::unsigned_bytes);
  }
  return total;
}

}  // namespace hone::codegen
