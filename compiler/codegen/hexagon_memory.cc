#include "compiler/codegen/hexagon_memory.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsHexagon.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>

#include "support/error.h"

namespace hone::codegen {
namespace {

using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

constexpr unsigned kScalarBytes = 8;
constexpr unsigned kLaneBufferBytes = 4 * kHvxBytes;

unsigned bytes_of(const llvm::Type* type) { return lanes_of(type) * type->getScalarSizeInBits() / 8; }

bool is_stretch(const Access& access) {
  return !access.is_gather() && (access.mask == nullptr || access.end != nullptr);
}

bool is_one_scalar(const llvm::Type* type, const Access& access) {
  if (!type->isVectorTy()) return true;
  return !access.is_gather() && access.mask == nullptr && bytes_of(type) <= kScalarBytes &&
         access.alignment >= bytes_of(type) && std::has_single_bit(bytes_of(type));
}

}  // namespace

bool suits_hvx(const llvm::Type* type) {
  return type->isIntOrIntVectorTy() && type->getScalarSizeInBits() <= 32 && bytes_of(type) > kScalarBytes;
}

Value* HexagonMemory::stack(unsigned bytes) {
  llvm::BasicBlock& entry = ir.GetInsertBlock()->getParent()->getEntryBlock();
  llvm::AllocaInst* slot =
      llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(llvm::ArrayType::get(ir.getInt8Ty(), bytes));
  slot->setAlignment(llvm::Align(kHvxBytes));
  return slot;
}

// Pads a vector to whole lines. This must precede a bitcast to bytes: when LLVM 22 builds a line of bytes
// that repeats one word, it wrongly repeats that word's lowest byte.
Value* HexagonMemory::in_whole_lines(Value* vector) {
  return slice(vector, 0,
               llvm::alignTo(lanes_of(vector), 8 * kHvxBytes / vector->getType()->getScalarSizeInBits()));
}

// A scratch line on the stack, to which masked-off accesses are redirected.
Value* HexagonMemory::nowhere() {
  if (nowhere_ == nullptr) nowhere_ = stack(kHvxBytes);
  return nowhere_;
}

HexagonMemory::Stretch HexagonMemory::stretch_of(const Access& access, llvm::Type* type, unsigned start) {
  const unsigned most = std::min(bytes_of(type) - start, kHvxBytes);
  const auto byte_at = [&](Value* lane, unsigned whole) -> Value* {
    if (lane == nullptr) return ir.getInt32(whole);
    Value* byte =
        ir.CreateSub(ir.CreateMul(lane, ir.getInt32(type->getScalarSizeInBits() / 8)), ir.getInt32(start));
    if (bytes_of(type) == most) return byte;
    Value* raised = ir.CreateBinaryIntrinsic(intrinsic::smax, byte, ir.getInt32(0));
    return ir.CreateBinaryIntrinsic(intrinsic::smin, raised, ir.getInt32(most));
  };
  Value* begin = byte_at(access.begin, 0);
  Value* end = byte_at(access.end, most);
  Stretch stretch{ir.CreateConstGEP1_32(ir.getInt8Ty(), access.address, start),
                  std::min(access.alignment, llvm::Align(kHvxBytes))};
  if (begin == ir.getInt32(0) && end == ir.getInt32(kHvxBytes)) return stretch;

  const auto each = [&](Value* byte) {
    return ir.CreateVectorSplat(kHvxBytes, ir.CreateTrunc(byte, ir.getInt8Ty()));
  };
  stretch.active = ir.CreateICmpULT(ir.CreateSub(ir.CreateStepVector(line_type()), each(begin)),
                                    each(ir.CreateSub(end, begin)));
  Value* any = ir.CreateICmpSLT(begin, end);
  const auto line_of = [&](Value* byte) {
    Value* line = stretch.address;
    if (stretch.alignment < kHvxBytes) {
      line = ir.CreateIntrinsic(intrinsic::ptrmask, {ir.getPtrTy(), ir.getInt32Ty()},
                                {ir.CreateGEP(ir.getInt8Ty(), line, byte), ir.getInt32(-kHvxBytes)});
    }
    return any == ir.getTrue() ? line : ir.CreateSelect(any, line, nowhere());
  };
  const auto* fixed_end = llvm::dyn_cast<llvm::ConstantInt>(end);
  const bool one_line =
      stretch.alignment >= (fixed_end != nullptr ? std::max<uint64_t>(fixed_end->getZExtValue(), 1) : most);
  stretch.first_line = line_of(one_line ? ir.getInt32(0) : begin);
  if (!one_line) stretch.last_line = line_of(ir.CreateSub(end, ir.getInt32(1)));
  return stretch;
}

Value* HexagonMemory::read(const Stretch& stretch) {
  if (stretch.active == nullptr) return ir.CreateAlignedLoad(line_type(), stretch.address, stretch.alignment);
  const auto line_at = [&](Value* line) {
    return ir.CreateAlignedLoad(line_type(), line, llvm::Align(kHvxBytes));
  };
  Value* first = line_at(stretch.first_line);
  if (stretch.alignment == kHvxBytes) return first;
  Value* last = stretch.last_line != nullptr ? line_at(stretch.last_line) : first;
  Value* shift = ir.CreatePtrToInt(stretch.address, ir.getInt32Ty());
  return ir.CreateBitCast(call(intrinsic::hexagon_V6_valignb_128B, {last, first, shift}), line_type());
}

void HexagonMemory::write(Value* bytes, const Stretch& stretch) {
  if (stretch.active == nullptr) {
    ir.CreateAlignedStore(bytes, stretch.address, stretch.alignment);
    return;
  }
  const auto turned = [&](Value* high, Value* low) {
    if (stretch.alignment == kHvxBytes) return high;
    return call(intrinsic::hexagon_V6_vlalignb_128B,
                {high, low, ir.CreatePtrToInt(stretch.address, ir.getInt32Ty())});
  };
  Value* data = turned(bytes, bytes);
  const auto write_line = [&](Value* line, Value* marks) {
    Value* predicate = call(intrinsic::hexagon_V6_vandvrt_128B, {marks, ir.getInt32(UINT32_MAX)});
    call(intrinsic::hexagon_V6_vS32b_qpred_ai_128B, {predicate, line, data});
  };
  Value* marks = ir.CreateSExt(stretch.active, line_type());
  Value* none = llvm::Constant::getNullValue(line_type());
  write_line(stretch.first_line, turned(marks, none));
  if (stretch.last_line != nullptr) write_line(stretch.last_line, turned(none, marks));
}

// Gathers or scatters through runtime/hexagon/gathers.c. Returns the stack buffer that holds the lanes.
Value* HexagonMemory::lane_by_lane(const std::string& helper, llvm::Type* type, const Access& access,
                                   Value* stored) {
  const unsigned lanes = lanes_of(type);
  ensure(lanes <= kHvxBytes, "a gather has no more lanes than a vector has bytes");
  llvm::Type* numbers = type->getWithNewBitWidth(32);
  Value* places = access.is_gather()
                      ? access.address
                      : ir.CreateGEP(type->getScalarType(), access.address, ir.CreateStepVector(numbers));
  places = ir.CreatePtrToInt(places, numbers);
  if (access.mask != nullptr) {
    places = ir.CreateSelect(access.mask, places,
                             ir.CreateVectorSplat(lanes, ir.CreatePtrToInt(nowhere(), ir.getInt32Ty())));
  }
  for (Value*& buffer : lane_buffers_) buffer = buffer != nullptr ? buffer : stack(kLaneBufferBytes);
  const auto spill = [&](Value* vector, Value* buffer) {
    ir.CreateAlignedStore(in_whole_lines(vector), buffer, llvm::Align(kHvxBytes));
  };
  spill(places, lane_buffers_[1]);
  if (stored != nullptr) spill(stored, lane_buffers_[0]);
  llvm::FunctionCallee callee = ir.GetInsertBlock()->getModule()->getOrInsertFunction(
      helper + std::to_string(type->getScalarSizeInBits()), ir.getVoidTy(), ir.getPtrTy(), ir.getPtrTy(),
      ir.getInt32Ty());
  ir.CreateCall(callee, {lane_buffers_[0], lane_buffers_[1], ir.getInt32(lanes)});
  return lane_buffers_[0];
}

// One lane's address, or the scratch line if the lane is masked off. LLVM's own masked accesses are avoided,
// because it would use HVX for them whatever their size.
Value* HexagonMemory::place_of(const Access& access, llvm::Type* type, unsigned lane) {
  Value* place = access.is_gather() ? ir.CreateExtractElement(access.address, lane)
                                    : ir.CreateConstGEP1_32(type->getScalarType(), access.address, lane);
  return access.mask == nullptr
             ? place
             : ir.CreateSelect(ir.CreateExtractElement(access.mask, lane), place, nowhere());
}

Value* HexagonMemory::load(llvm::Type* type, const Access& access, Value* otherwise) {
  if (is_one_scalar(type, access)) return Instructions::load(type, access, otherwise);
  if (!suits_hvx(type)) {
    Value* loaded = llvm::PoisonValue::get(type);
    for (unsigned lane = 0; lane < lanes_of(type); ++lane)
      loaded = ir.CreateInsertElement(
          loaded, ir.CreateLoad(type->getScalarType(), place_of(access, type, lane)), lane);
    return access.mask != nullptr ? ir.CreateSelect(access.mask, loaded, otherwise) : loaded;
  }
  const unsigned bytes = bytes_of(type);
  std::vector<Value*> parts;
  // Masked-off lanes read the scratch line, so storing their fill value there saves a select.
  Value* idle = access.mask != nullptr && !is_stretch(access) ? llvm::getSplatValue(otherwise) : nullptr;
  if (idle != nullptr) ir.CreateStore(idle, nowhere());
  Value* gathered = is_stretch(access) ? nullptr : lane_by_lane("hone_gather_", type, access, nullptr);
  for (unsigned start = 0; start < bytes; start += kHvxBytes) {
    if (gathered != nullptr) {
      parts.push_back(read({ir.CreateConstGEP1_32(ir.getInt8Ty(), gathered, start), llvm::Align(kHvxBytes)}));
      continue;
    }
    const Stretch stretch = stretch_of(access, type, start);
    parts.push_back(read(stretch));
    if (access.mask == nullptr || stretch.active == nullptr) continue;
    parts.back() =
        ir.CreateSelect(stretch.active, parts.back(),
                        slice(as_lanes_of(ir.getInt8Ty(), in_whole_lines(otherwise)), start, kHvxBytes));
  }
  Value* joined = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir, parts);
  Value* loaded = slice(as_lanes_of(type->getScalarType(), joined), 0, lanes_of(type));
  return gathered != nullptr && access.mask != nullptr && idle == nullptr
             ? ir.CreateSelect(access.mask, loaded, otherwise)
             : loaded;
}

void HexagonMemory::store(Value* value, const Access& access) {
  llvm::Type* type = value->getType();
  if (is_one_scalar(type, access)) return Instructions::store(value, access);
  if (!suits_hvx(type)) {
    for (unsigned lane = 0; lane < lanes_of(type); ++lane)
      ir.CreateStore(ir.CreateExtractElement(value, lane), place_of(access, type, lane));
    return;
  }
  if (!is_stretch(access)) {
    lane_by_lane("hone_scatter_", type, access, value);
    return;
  }
  const unsigned lanes = 8 * kHvxBytes / type->getScalarSizeInBits();
  for (unsigned first = 0; first < lanes_of(type); first += lanes) {
    write(as_lanes_of(ir.getInt8Ty(), slice(value, first, lanes)),
          stretch_of(access, type, first / lanes * kHvxBytes));
  }
}

// l2fetch prefetches a whole block in the background. It does not pay for a single line.
void HexagonMemory::prefetch(Value* address, int64_t /*level*/, int64_t bytes) {
  const uint64_t lines = std::min<uint64_t>(bytes / kHvxBytes, UINT16_MAX);
  if (lines < 2) return;
  const uint64_t stride_and_width = uint64_t{kHvxBytes} << 32 | uint64_t{kHvxBytes} << 16;
  call(intrinsic::hexagon_Y5_l2fetch, {address, ir.getInt64(stride_and_width | lines)});
}

}  // namespace hone::codegen
