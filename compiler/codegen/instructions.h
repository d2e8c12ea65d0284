// Inside this folder: operations that LLVM IR lacks, or for which a target has better instructions. The base
// class emits them as portable IR, and each target overrides some.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <array>
#include <memory>

#include "compiler/loop/function.h"
#include "support/target.h"

namespace hone::codegen {

// The address and the mask of a load or store.
struct Access {
  llvm::Value* address = nullptr;  // Lane 0's address, or for a gather or scatter a vector of addresses.
  llvm::Align alignment;
  llvm::Value* mask = nullptr;  // Null if all lanes are active.
  // Set if the active lanes are known to be exactly begin..end-1. Both are int32 in 0..lanes.
  llvm::Value* begin = nullptr;
  llvm::Value* end = nullptr;
  llvm::Value* whole = nullptr;  // A scalar mask, set if the lanes are known to be all on or all off.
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
  // Op::dot. Null if the target has no instruction for this Word.
  virtual Value* dot(Word word, Value* total, Value* left, Value* right) = 0;
  // Converts to bfloat16, as 16-bit integers. Null if the target has no instruction for that.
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

  // Masked-off lanes take their values from `otherwise`.
  virtual Value* load(llvm::Type* type, const Access& access, Value* otherwise);
  virtual void store(Value* value, const Access& access);
  virtual void prefetch(Value* address, int64_t level, int64_t bytes);

  // Emits an Action::tile with these arguments.
  virtual void tile_statement(const std::vector<Value*>& args);

  // Only a GPU has these.
  virtual Value* gpu_operation(GpuOp op, llvm::Type* type, const std::vector<Value*>& args);
  virtual void gpu_statement(loop::Action action, const std::vector<Value*>& args);

  // A hook that is called with the value of each `let`.
  virtual void named(Value* /*value*/) {}

 protected:
  // Casts the arguments to the intrinsic's types.
  Value* call(llvm::Intrinsic::ID id, std::vector<Value*> args, llvm::ArrayRef<llvm::Type*> overloads = {});
  // Passes the value through empty inline assembly, which hides it from LLVM's optimisations. `kind` is the
  // register constraint.
  Value* hidden(Value* value, const std::string& kind);
  // Extracts `lanes` lanes from `first` on. Those past the vector's end are poison.
  Value* slice(Value* vector, unsigned first, unsigned lanes);
  Value* as_lanes_of(llvm::Type* element, Value* vector);
  llvm::GlobalVariable* table_in_memory(const std::vector<int64_t>& entries, unsigned address_space);
  // Applies `operation` to `lanes` lanes of the operands at a time, and concatenates the results.
  Value* in_pieces(unsigned lanes, const std::vector<Value*>& operands,
                   const std::function<Value*(const std::vector<Value*>&)>& operation);
  // Op::table as one byte-table lookup for each byte of the entries. Null if they need over `most` bytes.
  Value* table_by_bytes(const std::vector<int64_t>& entries, Value* index, int most,
                        const std::function<Value*(const Bytes&)>& look_up);

  llvm::IRBuilder<>& ir;  // NOLINT(*-non-private-member-variables-in-classes)
  const Target& target;   // NOLINT(*-non-private-member-variables-in-classes)
};

std::unique_ptr<Instructions> x86_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> arm64_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> hexagon_instructions(llvm::IRBuilder<>& ir, const Target& target);
std::unique_ptr<Instructions> cuda_instructions(llvm::IRBuilder<>& ir, const Target& target);

// NVPTX's address spaces. Pointers into shared memory have 32 bits.
inline constexpr unsigned kGlobalMemory = 1;
inline constexpr unsigned kSharedMemory = 3;

unsigned lanes_of(const llvm::Type* type);
inline unsigned lanes_of(const llvm::Value* value) { return lanes_of(value->getType()); }

// Expands an Op::dot into plain arithmetic.
Expr written_out(const Expr& dot);

}  // namespace hone::codegen
