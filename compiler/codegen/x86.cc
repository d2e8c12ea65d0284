// AVX2, AVX-512 and AMX.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <bit>
#include <span>

#include "compiler/codegen/instructions.h"
#include "compiler/loop/tiles.h"

namespace hone::codegen {
namespace {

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
constexpr Widths kBytePairs{intrinsic::x86_ssse3_pmadd_ub_sw_128, intrinsic::x86_avx2_pmadd_ub_sw,
                            intrinsic::x86_avx512_pmaddubs_w_512};

// In the order of loop::TileOp.
constexpr std::array kTileOps{intrinsic::x86_ldtilecfg,    intrinsic::x86_tilerelease,
                              intrinsic::x86_tilezero,     intrinsic::x86_tileloadd64,
                              intrinsic::x86_tilestored64, intrinsic::x86_tdpbusd,
                              intrinsic::x86_tdpbf16ps};

class X86 : public Instructions {
 public:
  using Instructions::Instructions;

  std::string features() const override {
    std::string names;
    if (target.has("vnni")) names = target.has_mask_registers ? "+avx512vnni" : "+avxvnni";
    if (target.has("bf16")) names += names.empty() ? "+avx512bf16" : ",+avx512bf16";
    if (target.has("amx")) names += ",+amx-tile,+amx-int8,+amx-bf16";
    return names;
  }

  // Multiplies the even lanes and then the odd ones, because x86's widening pmuldq reads every other lane.
  Value* multiply_high(Value* a, Value* b) override {
    const unsigned lanes = lanes_of(a);
    if (lanes < 4 || lanes % 2 != 0) return Instructions::multiply_high(a, b);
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

  // Packs four full vectors. The packs work within 128-bit lanes, so one permutation restores the order.
  Value* clip_to_byte(Value* value) override {
    const bool wide = has_avx512();
    const int lanes = wide ? 16 : 8;
    if (std::cmp_not_equal(lanes_of(value), 4 * lanes) || target.vector_bytes < 4 * lanes)
      return Instructions::clip_to_byte(value);
    const auto halves = [&](int first) {
      return call(wide ? intrinsic::x86_avx512_packssdw_512 : intrinsic::x86_avx2_packssdw,
                  {slice(value, first * lanes, lanes), slice(value, (first + 1) * lanes, lanes)});
    };
    Value* bytes = call(wide ? intrinsic::x86_avx512_packuswb_512 : intrinsic::x86_avx2_packuswb,
                        {halves(0), halves(2)});
    std::vector<int> order(lanes);
    for (int word = 0; word < lanes; ++word) order[word] = word % (lanes / 4) * 4 + word / (lanes / 4);
    Value* words = ir.CreateBitCast(bytes, llvm::FixedVectorType::get(ir.getInt32Ty(), lanes));
    return ir.CreateBitCast(ir.CreateShuffleVector(words, order), bytes->getType());
  }

  Value* dot(Word word, Value* total, Value* left, Value* right) override {
    const unsigned lanes = lanes_of(total);
    if (lanes != 4 && lanes != 8 && (lanes != 16 || !has_avx512())) return nullptr;
    const int width = std::countr_zero(lanes) - 2;
    const bool has_vnni = target.has("vnni");
    switch (word) {
      case Word::bfloats:
        return target.has("bf16") ? call(kBfloatDots.at(width), {total, left, right}) : nullptr;
      case Word::bytes: return has_vnni ? call(kByteDots.at(width), {total, left, right}) : nullptr;
      case Word::halves:
        return has_vnni ? call(kHalfDots.at(width), {total, left, right})
                        : accumulate(total, call(kHalfPairs.at(width), {left, right}));
      case Word::bytes_in_halves: {
        Value* pairs = call(kBytePairs.at(width), {left, right});
        return ir.CreateBitCast(accumulate(ir.CreateBitCast(total, pairs->getType()), pairs),
                                total->getType());
      }
      case Word::byte_pairs: {
        Value* pairs = call(kBytePairs.at(width), {left, right});
        return ir.CreateAdd(total,
                            call(kHalfPairs.at(width), {pairs, llvm::ConstantInt::get(pairs->getType(), 1)}));
      }
      default: return nullptr;
    }
  }

  Value* to_bfloat16(Value* floats) override {
    if (!target.has("bf16") || lanes_of(floats) % 16 != 0) return nullptr;
    return in_pieces(16, {floats}, [&](const std::vector<Value*>& piece) {
      return as_lanes_of(ir.getInt16Ty(), call(intrinsic::x86_avx512bf16_cvtneps2bf16_512, piece));
    });
  }

  // These intrinsics name the registers themselves, so LLVM neither allocates nor configures any.
  void tile_statement(const std::vector<Value*>& args) override {
    const auto op = static_cast<loop::TileOp>(llvm::cast<llvm::ConstantInt>(args[0])->getZExtValue());
    std::vector<Value*> operands(args.begin() + 1, args.end());
    const size_t tiles = op >= loop::TileOp::multiply_bytes ? 3 : op >= loop::TileOp::zero ? 1 : 0;
    for (Value*& tile : std::span(operands).first(tiles)) tile = ir.CreateTrunc(tile, ir.getInt8Ty());
    call(kTileOps.at(static_cast<size_t>(op)), operands);
  }

  Value* lookup(Value* table, Value* index) override {
    if (!has_avx512() || lanes_of(index) != 16) return Instructions::lookup(table, index);
    return call(intrinsic::x86_avx512_permvar_sf_512, {table, index});
  }

  Value* load(llvm::Type* type, const Access& access, Value* otherwise) override {
    return Instructions::load(type, fenced(access, type), otherwise);
  }

  void store(Value* value, const Access& access) override {
    Access safe = fenced(access, value->getType());
    // With AVX-512, LLVM 22 turns a narrowing store of one active lane into a store of the wide element.
    if (has_avx512() && access.mask != nullptr && !access.is_gather() &&
        value->getType()->isIntOrIntVectorTy() && lanes_of(value) > 1 && lanes_of(value) <= 64) {
      llvm::Type* bits = ir.getIntNTy(lanes_of(value));
      Value* word = hidden(ir.CreateZExt(ir.CreateBitCast(access.mask, bits), ir.getInt64Ty()), "r");
      safe.mask = ir.CreateBitCast(ir.CreateTrunc(word, bits), access.mask->getType());
    }
    Instructions::store(value, safe);
  }

  // LLVM's instruction selection clusters up to four adjacent vector loads, which makes a register tile
  // spill. It does not move volatile loads.
  void named(Value* value) override {
    auto* loaded = llvm::dyn_cast<llvm::LoadInst>(value);
    if (loaded != nullptr && loaded->getType()->isVectorTy()) loaded->setVolatile(true);
    if (auto* product = llvm::dyn_cast<llvm::IntrinsicInst>(value)) accumulate_in_place(*product);
  }

 private:
  // LLVM puts an FMA's result in the register of a factor that is dead afterwards. If both factors are, as in
  // a product of two sums, a tile's accumulators move between registers and spill. Inline assembly keeps the
  // result in the accumulator's register.
  void accumulate_in_place(llvm::IntrinsicInst& product) const {
    const unsigned lanes = lanes_of(&product);
    const auto is_sum = [&](unsigned operand) {
      return llvm::Operator::getOpcode(product.getArgOperand(operand)) == llvm::Instruction::FAdd;
    };
    if (product.getIntrinsicID() != intrinsic::fma || !product.getType()->getScalarType()->isFloatTy() ||
        lanes != (has_avx512() ? 16 : 8) || !is_sum(0) || !is_sum(1))
      return;
    product.setCalledOperand(
        llvm::InlineAsm::get(product.getFunctionType(), "vfmadd231ps $2, $1, $0", "=v,v,v,0", false));
    product.setDoesNotAccessMemory();
    product.setDoesNotThrow();
  }

  // LLVM would turn an unrolled chain of integer additions into a tree, whose branches spill a register tile.
  Value* accumulate(Value* total, Value* products) { return hidden(ir.CreateAdd(total, products), "v"); }

  bool has_avx512() const { return target.cpu == "x86-64-v4"; }

  // With AVX2, LLVM 22 may discover late that part of a mask is constant, mistake its inactive lanes for
  // active ones, and access them. An arithmetic fence hides the mask from that optimisation.
  Access fenced(Access access, llvm::Type* type) {
    const unsigned width = type->getScalarSizeInBits();
    if (has_avx512() || access.mask == nullptr || llvm::isa<llvm::Constant>(access.mask) ||
        lanes_of(type) == 1 || width < 32)
      return access;
    llvm::Type* bits = type->getWithNewType(ir.getIntNTy(width));
    llvm::Type* floats = type->getWithNewType(width == 64 ? ir.getDoubleTy() : ir.getFloatTy());
    Value* lanes =
        ir.CreateArithmeticFence(ir.CreateBitCast(ir.CreateSExt(access.mask, bits), floats), floats);
    access.mask = ir.CreateIsNeg(ir.CreateBitCast(lanes, bits));
    return access;
  }
};

}  // namespace

std::unique_ptr<Instructions> x86_instructions(llvm::IRBuilder<>& ir, const Target& target) {
  return std::make_unique<X86>(ir, target);
}

}  // namespace hone::codegen
