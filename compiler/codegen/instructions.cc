#include "compiler/codegen/instructions.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <array>
#include <bit>

namespace hone::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

// For 128, 256 and 512 bits.
using Widths = std::array<intrinsic::ID, 3>;
constexpr Widths kByteDots{intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                           intrinsic::x86_avx512_vpdpbusd_512};
constexpr Widths kHalfDots{intrinsic::x86_avx512_vpdpwssd_128, intrinsic::x86_avx512_vpdpwssd_256,
                           intrinsic::x86_avx512_vpdpwssd_512};
constexpr Widths kBfloatDots{intrinsic::x86_avx512bf16_dpbf16ps_128, intrinsic::x86_avx512bf16_dpbf16ps_256,
                             intrinsic::x86_avx512bf16_dpbf16ps_512};
constexpr Widths kHalfPairs{intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
                            intrinsic::x86_avx512_pmaddw_d_512};

bool has(const Target& target, const char* feature) {
  return std::ranges::count(target.features, feature) > 0;
}

unsigned lanes_of(const Value* value) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return vector != nullptr ? vector->getNumElements() : 1;
}

Value* call(llvm::IRBuilder<>& ir, intrinsic::ID id, std::vector<Value*> args) {
  llvm::Function* callee = intrinsic::getOrInsertDeclaration(ir.GetInsertBlock()->getModule(), id);
  for (size_t i = 0; i < args.size(); ++i) args[i] = ir.CreateBitCast(args[i], callee->getArg(i)->getType());
  return ir.CreateCall(callee, args);
}

}  // namespace

std::string llvm_features(const Target& target) {
  std::string features;
  if (has(target, "vnni")) features = target.has_mask_registers ? "+avx512vnni" : "+avxvnni";
  if (has(target, "bf16")) features += features.empty() ? "+avx512bf16" : ",+avx512bf16";
  return features;
}

// The even lanes and then the odd ones, which is how x86 widens a product.
Value* emit_multiply_high(llvm::IRBuilder<>& ir, Value* a, Value* b) {
  const unsigned lanes = lanes_of(a);
  if (lanes < 4 || lanes % 2 != 0) {
    llvm::Type* wide = a->getType()->getWithNewBitWidth(64);
    Value* left = ir.CreateSExt(a, wide);
    return ir.CreateTrunc(ir.CreateAShr(ir.CreateMul(left, ir.CreateSExt(b, wide)), 32), a->getType());
  }
  std::vector<int> odd(lanes);
  std::vector<int> highs(lanes);
  for (unsigned lane = 0; lane < lanes; ++lane) {
    odd[lane] = static_cast<int>(lane | 1);
    highs[lane] = static_cast<int>(lane % 2 == 0 ? lane + 1 : lanes + lane);
  }
  const auto low_halves = [&](Value* value) {
    return ir.CreateAShr(
        ir.CreateShl(ir.CreateBitCast(value, llvm::FixedVectorType::get(ir.getInt64Ty(), lanes / 2)), 32),
        32);
  };
  const auto product = [&](Value* x, Value* y) {
    Value* left = low_halves(x);
    return ir.CreateBitCast(ir.CreateMul(left, low_halves(y)), a->getType());
  };
  Value* even = product(a, b);
  Value* odd_of_a = ir.CreateShuffleVector(a, odd);
  return ir.CreateShuffleVector(even, product(odd_of_a, ir.CreateShuffleVector(b, odd)), highs);
}

// Four full vectors pack within each 128 bits, and one permutation of words puts them in order.
Value* emit_clip_to_byte(llvm::IRBuilder<>& ir, const Target& target, Value* value) {
  const bool wide = target.cpu == "x86-64-v4";
  const int lanes = wide ? 16 : 8;
  if (std::cmp_not_equal(lanes_of(value), 4 * lanes) || target.vector_bytes < 4 * lanes) {
    const auto bound = [&](int number) { return llvm::ConstantInt::get(value->getType(), number); };
    Value* raised = ir.CreateBinaryIntrinsic(intrinsic::smax, value, bound(0));
    return ir.CreateTrunc(ir.CreateBinaryIntrinsic(intrinsic::smin, raised, bound(255)),
                          value->getType()->getWithNewBitWidth(8));
  }
  const auto halves = [&](int first) {
    const auto part = [&](int number) {
      return ir.CreateShuffleVector(value, llvm::createSequentialMask(number * lanes, lanes, 0));
    };
    return call(ir, wide ? intrinsic::x86_avx512_packssdw_512 : intrinsic::x86_avx2_packssdw,
                {part(first), part(first + 1)});
  };
  Value* bytes = call(ir, wide ? intrinsic::x86_avx512_packuswb_512 : intrinsic::x86_avx2_packuswb,
                      {halves(0), halves(2)});
  std::vector<int> order(lanes);
  for (int word = 0; word < lanes; ++word) order[word] = word % (lanes / 4) * 4 + word / (lanes / 4);
  Value* words = ir.CreateBitCast(bytes, llvm::FixedVectorType::get(ir.getInt32Ty(), lanes));
  return ir.CreateBitCast(ir.CreateShuffleVector(words, order), bytes->getType());
}

Value* emit_dot(llvm::IRBuilder<>& ir, const Target& target, Word word, Value* total, Value* left,
                Value* right) {
  const unsigned lanes = lanes_of(total);
  if (lanes != 4 && lanes != 8 && (lanes != 16 || target.cpu != "x86-64-v4")) return nullptr;
  const int width = std::countr_zero(lanes) - 2;
  if (word == Word::bfloats)
    return has(target, "bf16") ? call(ir, kBfloatDots.at(width), {total, left, right}) : nullptr;
  if (has(target, "vnni"))
    return call(ir, (word == Word::bytes ? kByteDots : kHalfDots).at(width), {total, left, right});
  // The byte instruction of AVX2 saturates the sums of its pairs, so it is never used.
  return word == Word::halves ? ir.CreateAdd(total, call(ir, kHalfPairs.at(width), {left, right})) : nullptr;
}

Expr written_out(const Expr& dot) {
  const auto word = static_cast<Word>(dot->integer);
  const int bits = word == Word::bytes ? 8 : 16;
  Expr total = dot->args[0];
  for (int low = 32 - bits; low >= 0; low -= bits) {
    const auto field = [&](const Expr& packed, bool is_signed) {
      const Expr value =
          apply(Op::shift_right, {apply(Op::shift_left, {packed, 32 - bits - low}), 32 - bits});
      if (word == Word::bfloats) return bitcast(DType::float32, apply(Op::shift_left, {value, 16}));
      return is_signed ? value : apply(Op::bit_and, {value, 255});
    };
    total = total + field(dot->args[1], word != Word::bytes) * field(dot->args[2], true);
  }
  return total;
}

Value* emit_table(llvm::IRBuilder<>& ir, const std::vector<int64_t>& entries, Value* index) {
  llvm::Module& module = *ir.GetInsertBlock()->getModule();
  const std::vector<uint32_t> words(entries.begin(), entries.end());
  llvm::Constant* contents = llvm::ConstantDataArray::get(ir.getContext(), words);
  llvm::GlobalVariable* global = nullptr;
  for (llvm::GlobalVariable& known : module.globals()) {
    if (known.isConstant() && known.hasInitializer() && known.getInitializer() == contents) global = &known;
  }
  if (global == nullptr)
    global = new llvm::GlobalVariable(module, contents->getType(), true, llvm::GlobalValue::PrivateLinkage,
                                      contents, "table");
  llvm::Type* type = index->getType()->getWithNewBitWidth(32);
  Value* address = ir.CreateGEP(ir.getInt32Ty(), global, ir.CreateZExt(index, type));
  if (type->isVectorTy()) return ir.CreateMaskedGather(type, address, llvm::Align(4));
  return ir.CreateLoad(type, address);
}

}  // namespace hone::codegen
