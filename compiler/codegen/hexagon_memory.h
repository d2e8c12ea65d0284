// Inside this folder: how HVX reaches memory.
//
// It moves only whole lines of 128 bytes. So part of a vector is read as the aligned lines that hold its
// first and its last byte, which cannot fault, and is written to them under a mask.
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
  // One register's share of an access.
  struct Stretch {
    Value* address = nullptr;
    llvm::Align alignment;
    Value* active = nullptr;  // For each byte. Null if all are.
    Value* first_line = nullptr;
    Value* last_line = nullptr;  // Null if there is only one.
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
