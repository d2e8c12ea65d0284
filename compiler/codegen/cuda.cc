// The operations that are specific to GPUs, as inline PTX. A masked access becomes a predicated instruction,
// so that a tile's loads stay in one basic block and are all in flight together.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/IR/InlineAsm.h>

#include <numeric>

#include "compiler/codegen/instructions.h"
#include "runtime/cuda/kernel.h"

namespace hone::codegen {
namespace {

using Values = std::vector<llvm::Value*>;

// What LLVM may assume of a piece of PTX.
enum class Effects : uint8_t {
  none,
  may_fault,  // An invariant load: duplicates may merge, but it is not hoisted above its bounds checks.
  reads,
  all,
};

const char* register_class(const llvm::Type* type) {
  if (type->isPointerTy()) return type->getPointerAddressSpace() == kSharedMemory ? "r" : "l";
  if (type->isFloatTy()) return "f";
  const unsigned bits = type->getScalarSizeInBits();
  return bits == 1 ? "b" : bits == 16 ? "h" : bits == 32 ? "r" : "l";
}

// "{$2, $3}"
std::string list(unsigned first, unsigned count) {
  std::string text;
  for (unsigned k = 0; k < count; ++k) text += fmt::format("{}${}", k > 0 ? ", " : "", first + k);
  return count > 1 ? "{" + text + "}" : text;
}

class CudaInstructions : public Instructions {
 public:
  using Instructions::Instructions;

  std::string features() const override { return ""; }

  Value* dot(Word word, Value* total, Value* left, Value* right) override {
    if (word != Word::bytes || lanes_of(total) > 1) return nullptr;
    return assembly("dp4a.u32.s32 $0, $1, $2, $3;", {total->getType()}, {left, right, total},
                    Effects::none)[0];
  }

  Value* table(const std::vector<int64_t>& entries, Value* index) override {
    Values found = lanes(index);
    for (Value*& entry : found) {
      Value* address = ir.CreateGEP(ir.getInt32Ty(), table_in_memory(entries, kGlobalMemory),
                                    ir.CreateZExt(entry, ir.getInt64Ty()));
      entry = ir.CreateLoad(ir.getInt32Ty(), address);
    }
    return join(found, index->getType()->getWithNewBitWidth(32));
  }

  Value* load(llvm::Type* type, const Access& access, Value* otherwise) override {
    if (access.mask == nullptr && !access.is_gather()) return Instructions::load(type, access, otherwise);
    Values result = lanes(otherwise != nullptr ? otherwise : llvm::Constant::getNullValue(type));
    for (const Piece& piece : pieces_of(type, access)) {
      const auto count = static_cast<unsigned>(piece.registers.size());
      Values operands{piece.address, piece.is_active};
      for (Value* word : to_words(result, piece)) operands.push_back(word);
      const std::string text =
          fmt::format("@${} ld.{}{}{} {}, [${}];", count + 1, space_of(piece),
                      access.is_invariant ? ".nc" : "", piece.suffix, list(0, count), count);
      from_words(assembly(text, piece.registers, operands,
                          access.is_invariant ? Effects::may_fault : Effects::reads, count),
                 piece, result);
    }
    return join(result, type);
  }

  void store(Value* value, const Access& access) override {
    if (access.mask == nullptr && !access.is_gather()) return Instructions::store(value, access);
    const Values all = lanes(value);
    for (const Piece& piece : pieces_of(value->getType(), access)) {
      Values operands{piece.address, piece.is_active};
      for (Value* word : to_words(all, piece)) operands.push_back(word);
      assembly(fmt::format("@$1 st.{}{} [$0], {};", space_of(piece), piece.suffix,
                           list(2, piece.registers.size())),
               {}, operands, Effects::all);
    }
  }

  Value* gpu_operation(GpuOp op, llvm::Type* type, const Values& args) override {
    const std::vector results(lanes_of(type), type->getScalarType());
    switch (op) {
      case GpuOp::exchange: return exchange(args[0], args[1]);
      case GpuOp::load_matrices:
      case GpuOp::load_transposed_matrices:
        return join(assembly(fmt::format("ldmatrix.sync.aligned.m8n8.x4{}.shared.b16 {}, [$4];",
                                         op == GpuOp::load_matrices ? "" : ".trans", list(0, 4)),
                             results, args, Effects::all),
                    type);
      case GpuOp::round_to_tf32: {
        Values words = lanes(args[0]);
        for (Value*& word : words) {
          word = assembly("cvt.rna.tf32.f32 $0, $1;", {ir.getInt32Ty()},
                          {ir.CreateBitCast(word, ir.getFloatTy())}, Effects::none)[0];
        }
        return join(words, type);
      }
      case GpuOp::multiply_tf32:
        return multiply_tiles("k8.row.col.f32.tf32.tf32.f32", args[0], lanes(args[1]), lanes(args[2]));
      case GpuOp::multiply_bytes:
        return multiply_tiles("k32.row.col.s32.u8.s8.s32", args[0], lanes(args[1]), lanes(args[2]));
      case GpuOp::multiply_bfloats:
        return multiply_tiles("k16.row.col.f32.bf16.bf16.f32", args[0], lanes(args[1]), lanes(args[2]));
      case GpuOp::arrive:
        return assembly("atom.acq_rel.gpu.global.inc.u32 $0, [$1], $2;", results, args, Effects::all)[0];
      case GpuOp::multiply_halves: break;
    }
    const Values a = lanes(args[1]);
    const Values b = lanes(args[2]);
    if (target.capability >= 80) return multiply_tiles("k16.row.col.f32.f16.f16.f32", args[0], a, b);
    const char* half_as_deep = "k8.row.col.f32.f16.f16.f32";
    return multiply_tiles(half_as_deep, multiply_tiles(half_as_deep, args[0], {a[0], a[1]}, {b[0]}),
                          {a[2], a[3]}, {b[1]});
  }

  void gpu_statement(loop::Action action, const Values& args) override {
    if (action == loop::Action::start_copy) {
      assembly("cp.async.cg.shared.global [$0], [$1], 16, $2;", {},
               {args[0], args[1], ir.CreateSelect(args[2], ir.getInt32(16), ir.getInt32(0))}, Effects::all);
    } else if (action == loop::Action::await_copies) {
      assembly(fmt::format("cp.async.wait_group {};", llvm::cast<llvm::ConstantInt>(args[0])->getZExtValue()),
               {}, {}, Effects::all);
    } else {
      assembly(action == loop::Action::barrier ? "bar.sync 0;" : "cp.async.commit_group;", {}, {},
               Effects::all);
    }
  }

 private:
  // The adjacent lanes that one ld or st instruction transfers.
  struct Piece {
    unsigned first = 0;
    unsigned count = 0;
    Value* address = nullptr;
    Value* is_active = nullptr;
    llvm::Type* word = nullptr;  // What each register holds.
    std::vector<llvm::Type*> registers;
    std::string suffix;
  };

  static const char* space_of(const Piece& piece) {
    return piece.address->getType()->getPointerAddressSpace() == kSharedMemory ? "shared" : "global";
  }

  std::vector<Piece> pieces_of(llvm::Type* type, const Access& access) {
    const unsigned element = type->getScalarSizeInBits() / 8;
    const unsigned all = lanes_of(type);
    unsigned count = 1;
    if (!access.is_gather() && access.whole != nullptr)
      count =
          std::gcd<unsigned>(all, std::min<unsigned>(access.alignment.value(), HONE_GPU_ALIGNMENT) / element);
    const unsigned bits = 8 * std::min(count * element, std::max(element, 4U));
    const unsigned words = 8 * count * element / bits;
    std::vector<Piece> pieces;
    for (unsigned first = 0; first < all; first += count) {
      pieces.push_back(
          {first, count,
           access.is_gather() ? ir.CreateExtractElement(access.address, first)
                              : ir.CreateConstGEP1_64(type->getScalarType(), access.address, first),
           access.whole != nullptr ? access.whole : ir.CreateExtractElement(access.mask, first),
           ir.getIntNTy(bits), std::vector<llvm::Type*>(words, ir.getIntNTy(std::max(bits, 16U))),
           fmt::format("{}.b{}", words > 1 ? fmt::format(".v{}", words) : "", bits)});
    }
    return pieces;
  }

  Values to_words(const Values& all, const Piece& piece) {
    const Values own(all.begin() + piece.first, all.begin() + piece.first + piece.count);
    Values words =
        lanes(as_lanes_of(piece.word, join(own, llvm::FixedVectorType::get(own[0]->getType(), piece.count))));
    for (Value*& word : words) word = ir.CreateZExt(word, piece.registers[0]);
    return words;
  }

  void from_words(Values words, const Piece& piece, Values& all) {
    for (Value*& word : words) word = ir.CreateTrunc(word, piece.word);
    Value* joined = join(words, llvm::FixedVectorType::get(piece.word, words.size()));
    std::ranges::copy(lanes(as_lanes_of(all[0]->getType(), joined)), all.begin() + piece.first);
  }

  Values lanes(Value* vector) {
    Values all(lanes_of(vector), vector);
    for (unsigned k = 0; vector->getType()->isVectorTy() && k < all.size(); ++k)
      all[k] = ir.CreateExtractElement(vector, k);
    return all;
  }

  Value* join(const Values& all, llvm::Type* type) {
    if (!type->isVectorTy()) return all[0];
    Value* vector = llvm::PoisonValue::get(type);
    for (unsigned k = 0; k < all.size(); ++k) vector = ir.CreateInsertElement(vector, all[k], k);
    return vector;
  }

  // Emits inline PTX. The last `tied` operands share the results' registers, as their initial values.
  Values assembly(const std::string& text, const std::vector<llvm::Type*>& results, const Values& operands,
                  Effects effects, size_t tied = 0) {
    std::vector<std::string> constraints;
    std::vector<llvm::Type*> types;
    for (const llvm::Type* type : results) constraints.push_back(std::string("=") + register_class(type));
    for (const Value* operand : operands) {
      const auto place = static_cast<int64_t>(types.size() + tied - operands.size());
      constraints.push_back(place >= 0 ? std::to_string(place) : register_class(operand->getType()));
      types.push_back(operand->getType());
    }
    if (effects == Effects::all) constraints.emplace_back("~{memory}");
    llvm::Type* type = results.empty()       ? ir.getVoidTy()
                       : results.size() == 1 ? results[0]
                                             : llvm::StructType::get(ir.getContext(), results);
    llvm::CallInst* call = ir.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(type, types, false), text,
                             fmt::format("{}", fmt::join(constraints, ",")), effects != Effects::none),
        operands);
    call->setDoesNotThrow();
    if (effects == Effects::all) call->setConvergent();
    if (effects <= Effects::may_fault) call->setDoesNotAccessMemory();
    if (effects <= Effects::may_fault) call->addFnAttr(llvm::Attribute::WillReturn);
    Values values(results.size(), call);
    for (unsigned k = 0; values.size() > 1 && k < values.size(); ++k)
      values[k] = ir.CreateExtractValue(call, k);
    return values;
  }

  Value* exchange(Value* value, Value* distance) {
    Values words = lanes(as_lanes_of(ir.getInt32Ty(), value));
    for (Value*& word : words) {
      word = assembly("shfl.sync.bfly.b32 $0, $1, $2, 31, 0xffffffff;", {ir.getInt32Ty()},
                      {word, ir.CreateTrunc(distance, ir.getInt32Ty())}, Effects::all)[0];
    }
    return ir.CreateBitCast(join(words, llvm::FixedVectorType::get(ir.getInt32Ty(), words.size())),
                            value->getType());
  }

  Value* multiply_tiles(const std::string& form, Value* totals, const Values& a, const Values& b) {
    Values operands = a;
    for (const Values& more : {b, lanes(totals)}) operands.insert(operands.end(), more.begin(), more.end());
    const std::string text =
        fmt::format("mma.sync.aligned.m16n8{} {}, {}, {}, {};", form, list(0, 4), list(4, a.size()),
                    b.size() > 1 ? list(4 + a.size(), 2) : "{" + list(4 + a.size(), 1) + "}",
                    list(4 + a.size() + b.size(), 4));
    return join(assembly(text, std::vector(4, totals->getType()->getScalarType()), operands, Effects::all),
                totals->getType());
  }
};

}  // namespace

std::unique_ptr<Instructions> cuda_instructions(llvm::IRBuilder<>& ir, const Target& target) {
  return std::make_unique<CudaInstructions>(ir, target);
}

}  // namespace hone::codegen
