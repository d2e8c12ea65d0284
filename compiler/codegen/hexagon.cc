// HVX's integer arithmetic, in vectors of 128 bytes.
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsHexagon.h>

#include "compiler/codegen/hexagon_memory.h"

namespace hone::codegen {
namespace {

namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kWords = kHvxBytes / 4;

bool interleaves(const std::vector<int>& order, int lanes, int run) {
  if (std::ssize(order) != 2 * lanes) return false;
  for (int k = 0; k < 2 * lanes; ++k) {
    if (order[k] != k / (2 * run) * run + k % run + k / run % 2 * lanes) return false;
  }
  return true;
}

class Hexagon : public HexagonMemory {
 public:
  using HexagonMemory::HexagonMemory;

  // Float vectors stay off: those of later HVX versions do not round as IEEE 754 requires.
  std::string features() const override {
    return "+hvxv66,+hvx-length128b,-hvx-qfloat,-hvx-ieee-fp,-small-data";
  }

  // Multiplying by a 16-bit constant takes one instruction instead of three.
  Value* multiply(Value* a, Value* b) override {
    const auto* factor =
        llvm::dyn_cast_or_null<llvm::ConstantInt>(suits_hvx(a->getType()) ? llvm::getSplatValue(b) : nullptr);
    if (factor == nullptr || factor->getBitWidth() != 32 || !factor->getValue().isSignedIntN(16) ||
        factor->getValue().abs().isPowerOf2())
      return Instructions::multiply(a, b);
    const auto half = static_cast<uint16_t>(factor->getSExtValue());
    return in_pieces(kWords, {a}, [&](const std::vector<Value*>& piece) {
      return call(intrinsic::hexagon_V6_vmpyiwh_128B, {piece[0], ir.getInt32(half * 0x10001U)});
    });
  }

  Value* multiply_high(Value* a, Value* b) override {
    if (!suits_hvx(a->getType())) return Instructions::multiply_high(a, b);
    return in_pieces(kWords, {a, b}, [&](const std::vector<Value*>& piece) {
      Value* low = call(intrinsic::hexagon_V6_vmpyewuh_64_128B, piece);
      return call(intrinsic::hexagon_V6_hi_128B,
                  {call(intrinsic::hexagon_V6_vmpyowh_64_acc_128B, {low, piece[0], piece[1]})});
    });
  }

  Value* clip_to_byte(Value* value) override {
    if (!suits_hvx(value->getType())) return Instructions::clip_to_byte(value);
    const unsigned lanes = lanes_of(value);
    const auto words = [&](unsigned first) { return slice(value, first < lanes ? first : 0, kWords); };
    const auto halves = [&](unsigned first) {
      return call(intrinsic::hexagon_V6_vpackwh_sat_128B, {words(first + kWords), words(first)});
    };
    std::vector<Value*> parts;
    for (unsigned first = 0; first < lanes; first += kHvxBytes) {
      Value* low = halves(first);
      Value* high = first + 2 * kWords < lanes ? halves(first + 2 * kWords) : low;
      parts.push_back(
          as_lanes_of(ir.getInt8Ty(), call(intrinsic::hexagon_V6_vpackhub_sat_128B, {high, low})));
    }
    return slice(parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir, parts), 0, lanes);
  }

  // A vector-by-scalar multiply occupies one of HVX's two multipliers, and a vector-by-vector one both. So
  // the scalar form is used where possible.
  Value* dot(Word word, Value* total, Value* left, Value* right) override {
    const bool is_native = word == Word::halves || word == Word::bytes || word == Word::unsigned_bytes;
    if (!is_native || !suits_hvx(total->getType())) return nullptr;
    Value* scalar = llvm::getSplatValue(left);
    return in_pieces(kWords, {total, left, right}, [&](const std::vector<Value*>& piece) {
      if (word == Word::halves)
        return ir.CreateAdd(piece[0], call(intrinsic::hexagon_V6_vdmpyhvsat_128B, {piece[1], piece[2]}));
      if (word == Word::bytes) return call(intrinsic::hexagon_V6_vrmpybusv_acc_128B, piece);
      if (scalar == nullptr) return call(intrinsic::hexagon_V6_vrmpyubv_acc_128B, piece);
      return call(intrinsic::hexagon_V6_vrmpyub_acc_128B, {piece[0], piece[2], scalar});
    });
  }

  // Selects floats as integers. LLVM 22 would turn a float select into a min or max, which drops a NaN.
  Value* select(Value* condition, Value* then, Value* otherwise) override {
    llvm::Type* type = then->getType();
    if (!type->isFPOrFPVectorTy()) return Instructions::select(condition, then, otherwise);
    llvm::Type* bits = type->getWithNewType(ir.getIntNTy(type->getScalarSizeInBits()));
    return ir.CreateBitCast(
        ir.CreateSelect(condition, ir.CreateBitCast(then, bits), ir.CreateBitCast(otherwise, bits)), type);
  }

  // Reduces a short mask lane by lane. LLVM 22 would move it into an HVX predicate, and lose lanes.
  Value* any(Value* mask) override {
    if (lanes_of(mask) == 1 || lanes_of(mask) >= kWords) return Instructions::any(mask);
    Value* found = ir.getFalse();
    for (unsigned lane = 0; lane < lanes_of(mask); ++lane)
      found = ir.CreateOr(ir.CreateExtractElement(mask, lane), found);
    return found;
  }

  // Emits byte interleaves directly as vshuff, because LLVM 22 crashes on some of them.
  Value* shuffle(Value* a, Value* b, const std::vector<int>& order) override {
    const unsigned lanes = lanes_of(a);
    for (const int run : {1, 2}) {
      if (!suits_hvx(a->getType()) || a->getType()->getScalarSizeInBits() != 8 ||
          !interleaves(order, static_cast<int>(lanes), run))
        continue;
      std::vector<Value*> pairs;
      for (unsigned first = 0; first < lanes; first += kHvxBytes) {
        Value* pair = call(intrinsic::hexagon_V6_vshuffvdd_128B,
                           {slice(b, first, kHvxBytes), slice(a, first, kHvxBytes), ir.getInt32(-run)});
        pairs.push_back(as_lanes_of(ir.getInt8Ty(), pair));
      }
      return slice(pairs.size() == 1 ? pairs[0] : llvm::concatenateVectors(ir, pairs), 0, 2 * lanes);
    }
    return Instructions::shuffle(a, b, order);
  }

  // Each of the eight vlut instructions covers 32 entries. Halfword n of its table vector holds entries n and
  // n + 64 of one half of the table.
  Value* table(const std::vector<int64_t>& entries, Value* index) override {
    if (lanes_of(index) == 1) return Instructions::table(entries, index);
    return table_by_bytes(entries, index, 4, [&](const Bytes& bytes) {
      return in_pieces(kHvxBytes, {index}, [&](const std::vector<Value*>& piece) {
        Value* result = llvm::Constant::getNullValue(piece[0]->getType());
        for (unsigned part = 0; part < 8; ++part) {
          std::vector<uint8_t> row(kHvxBytes);
          for (unsigned k = 0; k < kHvxBytes; ++k)
            row[k] = bytes.at(part / 4 * kHvxBytes + k / 2 + k % 2 * 64);
          result = call(
              intrinsic::hexagon_V6_vlutvvb_oracc_128B,
              {result, piece[0], llvm::ConstantDataVector::get(ir.getContext(), row), ir.getInt32(part)});
        }
        return as_lanes_of(ir.getInt8Ty(), result);
      });
    });
  }
};

}  // namespace

std::unique_ptr<Instructions> hexagon_instructions(llvm::IRBuilder<>& ir, const Target& target) {
  return std::make_unique<Hexagon>(ir, target);
}

}  // namespace hone::codegen
