// NEON, with its dot products and matrix products of bytes and of bfloat16.
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/PatternMatch.h>

#include <bit>

#include "compiler/codegen/instructions.h"

namespace hone::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kBytes = 16;
constexpr unsigned kWords = 4;

class Arm64 : public Instructions {
 public:
  using Instructions::Instructions;

  std::string features() const override {
    std::string names = "+neon";
    for (const std::string& feature : target.features)
      names += ",+" + (feature == "fp16" ? "fullfp16" : feature);
    return names;
  }

  // Recognises `max_or_nan` and `min_or_nan`, which are one instruction each: fmax and fmin propagate NaN.
  Value* select(Value* condition, Value* then, Value* otherwise) override {
    namespace pattern = llvm::PatternMatch;
    const auto same = pattern::m_Specific(otherwise);
    llvm::CmpPredicate order;
    Value* other = nullptr;
    if (!match(condition, m_SpecificFCmp(llvm::CmpInst::FCMP_OEQ, same, same)) ||
        !match(then,
               m_Select(m_FCmp(order, same, pattern::m_Value(other)), same, pattern::m_Deferred(other))) ||
        (order != llvm::CmpInst::FCMP_OGT && order != llvm::CmpInst::FCMP_OLT))
      return Instructions::select(condition, then, otherwise);
    return ir.CreateBinaryIntrinsic(
        order == llvm::CmpInst::FCMP_OGT ? intrinsic::maximum : intrinsic::minimum, other, otherwise);
  }

  // Narrows through int16, so that each step is one saturating instruction.
  Value* clip_to_byte(Value* value) override {
    if (lanes_of(value) < kWords) return Instructions::clip_to_byte(value);
    const auto bound = [&](int number) { return llvm::ConstantInt::getSigned(value->getType(), number); };
    Value* raised = ir.CreateBinaryIntrinsic(intrinsic::smax, value, bound(INT16_MIN));
    Value* clipped = ir.CreateBinaryIntrinsic(intrinsic::smin, raised, bound(INT16_MAX));
    return Instructions::clip_to_byte(ir.CreateTrunc(clipped, value->getType()->getWithNewBitWidth(16)));
  }

  Value* dot(Word word, Value* total, Value* left, Value* right) override {
    if (lanes_of(total) != kWords) return nullptr;
    const auto of_bytes = [&](const char* feature, llvm::Intrinsic::ID id, Value* first,
                              Value* second) -> Value* {
      if (!target.has(feature)) return nullptr;
      return call(id, {total, first, second},
                  {total->getType(), llvm::FixedVectorType::get(ir.getInt8Ty(), kBytes)});
    };
    switch (word) {
      case Word::bfloats:
      case Word::bfloat_matrices: return dot_of_bfloats(word, total, left, right);
      case Word::float16s: {
        if (!target.has("fp16")) return nullptr;
        llvm::Type* halves = llvm::FixedVectorType::get(ir.getHalfTy(), 2 * kWords);
        return ir.CreateBitCast(call(intrinsic::fma, {left, right, total}, {halves}), total->getType());
      }
      case Word::halves: return dot_of_halves(total, left, right);
      case Word::unsigned_bytes: return of_bytes("dotprod", intrinsic::aarch64_neon_udot, right, left);
      case Word::signed_bytes: return of_bytes("dotprod", intrinsic::aarch64_neon_sdot, right, left);
      case Word::signed_byte_matrices: return of_bytes("i8mm", intrinsic::aarch64_neon_smmla, left, right);
      case Word::bytes: return of_bytes("i8mm", intrinsic::aarch64_neon_usdot, left, right);
      case Word::byte_matrices: return of_bytes("i8mm", intrinsic::aarch64_neon_usmmla, left, right);
      default: return nullptr;
    }
  }

  Value* to_bfloat16(Value* floats) override {
    if (!target.has("bf16") || lanes_of(floats) % kWords != 0) return nullptr;
    return in_pieces(kWords, {floats}, [&](const std::vector<Value*>& piece) {
      return as_lanes_of(ir.getInt16Ty(),
                         ir.CreateFPTrunc(piece[0], llvm::FixedVectorType::get(ir.getBFloatTy(), kWords)));
    });
  }

  // Four tbx lookups of 64 entries. Each leaves unchanged the lanes whose index is outside its quarter.
  Value* table(const std::vector<int64_t>& entries, Value* index) override {
    if (lanes_of(index) < kWords) return Instructions::table(entries, index);
    Value* found = table_by_bytes(entries, index, 1, [&](const Bytes& bytes) {
      return in_pieces(kBytes, {index}, [&](const std::vector<Value*>& piece) {
        Value* result = llvm::Constant::getNullValue(piece[0]->getType());
        for (unsigned first = 0; first < bytes.size(); first += 4 * kBytes) {
          std::vector<Value*> args{result};
          for (unsigned row = first; row < first + 4 * kBytes; row += kBytes)
            args.push_back(
                llvm::ConstantDataVector::get(ir.getContext(), llvm::ArrayRef(bytes).slice(row, kBytes)));
          args.push_back(ir.CreateSub(piece[0], llvm::ConstantInt::get(result->getType(), first)));
          result = call(intrinsic::aarch64_neon_tbx4, args, {result->getType()});
        }
        return result;
      });
    });
    return found != nullptr ? found : Instructions::table(entries, index);
  }

  // A broadcasting load (ld1r) occupies a vector unit, but a multiply can broadcast one lane for free. So
  // this loads into lane 0, and hides the load, which LLVM would otherwise merge with the shuffle into an
  // ld1r.
  Value* splat(Value* scalar, unsigned lanes) override {
    if (lanes != kWords || scalar->getType()->getScalarSizeInBits() != 32 ||
        !llvm::isa<llvm::LoadInst>(scalar))
      return Instructions::splat(scalar, lanes);
    llvm::Type* type = llvm::FixedVectorType::get(scalar->getType(), kWords);
    Value* held = hidden(ir.CreateInsertElement(type, scalar, uint64_t{0}), "w");
    return ir.CreateShuffleVector(held, std::vector<int>(kWords, 0));
  }

  // NEON has no masked loads, so a constant range of lanes is read as a few shorter vectors.
  Value* load(llvm::Type* type, const Access& access, Value* otherwise) override {
    const auto* begin = llvm::dyn_cast_or_null<llvm::ConstantInt>(access.begin);
    const auto* end = llvm::dyn_cast_or_null<llvm::ConstantInt>(access.end);
    if (access.is_gather() || begin == nullptr || end == nullptr)
      return Instructions::load(type, access, otherwise);
    const unsigned lanes = lanes_of(type);
    llvm::Type* element = type->getScalarType();
    Value* result = otherwise;
    for (unsigned first = begin->getZExtValue(); first < end->getZExtValue();) {
      const unsigned count = std::bit_floor(end->getZExtValue() - first);
      Value* part =
          ir.CreateAlignedLoad(llvm::FixedVectorType::get(element, count),
                               ir.CreateConstGEP1_32(element, access.address, first), llvm::Align(1));
      std::vector<int> order(lanes);
      for (unsigned lane = 0; lane < lanes; ++lane)
        order[lane] = static_cast<int>(lane >= first && lane < first + count ? lanes + lane - first : lane);
      result = ir.CreateShuffleVector(result, slice(part, 0, lanes), order);
      first += count;
    }
    return result;
  }

 private:
  Value* dot_of_bfloats(Word word, Value* total, Value* left, Value* right) {
    if (!target.has("bf16")) return nullptr;
    if (word == Word::bfloat_matrices) return call(intrinsic::aarch64_neon_bfmmla, {total, left, right});
    return call(intrinsic::aarch64_neon_bfdot, {total, right, left},
                {total->getType(), llvm::FixedVectorType::get(ir.getBFloatTy(), 2 * kWords)});
  }

  Value* dot_of_halves(Value* total, Value* left, Value* right) {
    llvm::Type* words = total->getType();
    const auto products = [&](unsigned first) {
      const auto half = [&](Value* both) { return slice(as_lanes_of(ir.getInt16Ty(), both), first, kWords); };
      return call(intrinsic::aarch64_neon_smull, {half(left), half(right)}, {words});
    };
    return ir.CreateAdd(total, call(intrinsic::aarch64_neon_addp, {products(0), products(kWords)}, {words}));
  }
};

}  // namespace

std::unique_ptr<Instructions> arm64_instructions(llvm::IRBuilder<>& ir, const Target& target) {
  return std::make_unique<Arm64>(ir, target);
}

}  // namespace hone::codegen
