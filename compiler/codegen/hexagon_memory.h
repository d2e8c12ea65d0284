// Inside this folder: HVX's loads and stores.
//
// HVX transfers only whole lines of 128 bytes. So a partial vector is loaded from the aligned lines that hold
// its first and last active bytes, which cannot fault, and is stored to those lines under a mask.
//
// For example, 40 bytes at address 100 lie in the lines at 0 and 128. A load reads both, and shifts the pair
// down by 100 bytes. A store rotates the data up by 100, and writes bytes 100..127 of the first line and
// 0..11 of the second.
#pragma once

#include "compiler/codegen/instructions.h"

namespace hone::codegen {

inline constexpr unsigned kHvxBytes = 128;

// Whether a value of this type belongs in HVX's registers.
bool suits_hvx(const llvm::Type* type);

class HexagonMemory : public Instructions {
 public:
  using Instructions::Instructions;

  Value* load(llvm::Type* type, const Access& access, Value* otherwise) override;
  void store(Value* value, const Access& access) override;
  void prefetch(Value* address, int64_t level, int64_t bytes) override;

 private:
  // The part of a contiguous access that one HVX register holds.
  struct Stretch {
    Value* address = nullptr;
    llvm::Align alignment;
    Value* active = nullptr;  // A mask with a lane for each byte. Null if all bytes are active.
    Value* first_line = nullptr;
    Value* last_line = nullptr;  // Null if the stretch is known to lie in one line.
  };

  Stretch stretch_of(const Access& access, llvm::Type* type, unsigned start);
  Value* read(const Stretch& stretch);
  void write(Value* bytes, const Stretch& stretch);
  Value* lane_by_lane(const std::string& helper, llvm::Type* type, const Access& access, Value* stored);
  Value* place_of(const Access& access, llvm::Type* type, unsigned lane);
  Value* stack(unsigned bytes);
  Value* nowhere();
  Value* in_whole_lines(Value* vector);
  llvm::Type* line_type() { return llvm::FixedVectorType::get(ir.getInt8Ty(), kHvxBytes); }

  Value* nowhere_ = nullptr;
  std::array<Value*, 2> lane_buffers_{};
};

}  // namespace hone::codegen
