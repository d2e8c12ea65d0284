// Inside this folder: operations that LLVM's IR lacks, or that a processor does better in its own way.
// The base class has them in plain IR.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <memory>

#include "compiler/loop/function.h"
#include "support/target.h"

namespace hone::codegen {

// Where a vector lies in memory.
struct Access {
  llvm::Value* address = nullptr;  // Of lane 0, or a vector of each lane's.
  llvm::Align alignment;
  llvm::Value* mask = nullptr;  // Null if all lanes are active.
  // As int32 in 0..lanes, if the active lanes are known to be those from `begin` and before `end`.
  llvm::Value* begin = nullptr;
  llvm::Value* end = nullptr;
  llvm::Value* whole = nullptr;  // Whether they are active, if the lanes are known to agree.
  bool is_invariant = false;

  bool is_gather() const { return address->getType()->isVectorTy(); }
};

class Instructions {
 public:
  using Value = llvm::Value;
  using Bytes = std::array<uint8_t, 256>;

  Instructions(llvm::IRBuilder<>& builder, const Target& described) : ir(builder), target(described) {}
  virtual ~Instructions() = default;

  // LLVM's names for the target's features.
  virtual std::string features() const = 0;

  virtual Value* multiply(Value* a, Value* b) { return ir.CreateMul(a, b); }
  virtual Value* multiply_high(Value* a, Value* b);
  virtual Value* clip_to_byte(Value* value);
  // Null where the target has no instruction for it.
  virtual Value* dot(Word word, Value* total, Value* left, Value* right) = 0;
  // Likewise. It gives the bits, as 16-bit integers.
  virtual Value* to_bfloat16(Value* /*floats*/) { return nullptr; }
  virtual Value* table(const std::vector<int64_t>& entries, Value* index);
  virtual Value* lookup(Value* table, Value* index);
  virtual Value* shuffle(Value* a, Value* b, const std::vector<int>& order) {
    return ir.CreateShuffleVector(a, b, order);
  }
  virtual Value* select(Value* condition, Value* then, Value* otherwise) {
    return ir.CreateSelect(condition, then, otherwise);
  }
  // Whether any of a boolean's lanes is set.
  virtual Value* any(Value* mask) { return mask->getType()->isVectorTy() ? ir.CreateOrReduce(mask) : mask; }
  virtual Value* splat(Value* scalar, unsigned lanes) { return ir.CreateVectorSplat(lanes, scalar); }

  // Idle lanes give those of `otherwise`.
  virtual Value* load(llvm::Type* type, const Access& access, Value* otherwise);
  virtual void store(Value* value, const Access& access);
  virtual void prefetch(Value* address, int64_t level, int64_t bytes);

  // The arguments of an Action::tile.
  virtual void tile_statement(const std::vector<Value*>& args);

  // Only a GPU has these.
  virtual Value* gpu_operation(GpuOp op, llvm::Type* type, const std::vector<Value*>& args);
  virtual void gpu_statement(loop::Action action, const std::vector<Value*>& args);

  // Hears of each value that the loop IR names.
  virtual void named(Value* /*value*/) {}

 protected:
  // Casts the arguments to the intrinsic's types.
  Value* call(llvm::Intrinsic::ID id, std::vector<Value*> args, llvm::ArrayRef<llvm::Type*> overloads = {});
  // The same value, in a register of this kind, but LLVM knows nothing of it.
  Value* hidden(Value* value, const std::string& kind);
  // So many lanes from `first` on, of which those past the end are poison.
  Value* slice(Value* vector, unsigned first, unsigned lanes);
  Value* as_lanes_of(llvm::Type* element, Value* vector);
  llvm::GlobalVariable* table_in_memory(const std::vector<int64_t>& entries, unsigned address_space);
  // Applies `operation` to so many lanes of the operands at a time, and joins the results.
  Value* in_pieces(unsigned lanes, const std::vector<Value*>& operands,
                   const std::function<Value*(const std::vector<Value*>&)>& operation);
  // A table from look-ups of one byte of its entries each. Null if that takes more than `most`.
  Value* table_by_bytes(const std::vector<int64_t>& entries, Value* index, int most,
                        const std::function<Value*(const Bytes&)>& look_up);

  llvm::IRBuilder<>& ir;  // NOLINT(*-non-private-member-variables-in-classes)
  const Target& target;   // NOLINT(*-non-private-member-variables-in-classes)
};

std::unique_ptr<Instructions> x86_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> arm64_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> hexagon_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> cuda_instructions(llvm::IRBuilder<>& ir, const Target& target);

// NVPTX's address spaces. Those in the second have 32 bits.
inline constexpr unsigned kGlobalMemory = 1;
inline constexpr unsigned kSharedMemory = 3;

unsigned lanes_of(const llvm::Type* type);
inline unsigned lanes_of(const llvm::Value* value) { return lanes_of(value->getType()); }

// The same product in plain arithmetic.
Expr written_out(const Expr& dot);

}  // namespace hone::codegen
