// Inside this folder: what LLVM 19 and LLVM 22 do differently.
#pragma once

#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Intrinsics.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetOptions.h>
#include <llvm/TargetParser/Triple.h>

namespace hone::codegen {

// For Hexagon, LLVM 19 software-pipelines some padded window kernels wrongly, and hangs in instruction
// selection on others.
inline constexpr bool kCompilesForHexagon = LLVM_VERSION_MAJOR > 19;

#if LLVM_VERSION_MAJOR > 19

inline llvm::Triple triple_argument(const std::string& triple) { return llvm::Triple(triple); }

inline llvm::Function* declare_intrinsic(llvm::Module* module, llvm::Intrinsic::ID id,
                                         llvm::ArrayRef<llvm::Type*> overloads) {
  return llvm::Intrinsic::getOrInsertDeclaration(module, id, overloads);
}

inline void use_intel_syntax(llvm::TargetOptions& options) { options.MCOptions.OutputAsmVariant = 1; }

inline void bound_launches(llvm::Function& entry, int64_t threads, int64_t resident_blocks) {
  entry.addFnAttr("nvvm.maxntid", std::to_string(threads));
  entry.addFnAttr("nvvm.minctasm", std::to_string(resident_blocks));
}

#else

inline std::string triple_argument(const std::string& triple) { return triple; }

inline llvm::Function* declare_intrinsic(llvm::Module* module, llvm::Intrinsic::ID id,
                                         llvm::ArrayRef<llvm::Type*> overloads) {
  return llvm::Intrinsic::getDeclaration(module, id, overloads);
}

// With LLVM 19, assembly listings stay in AT&T syntax.
inline void use_intel_syntax(llvm::TargetOptions& /*options*/) {}

inline void bound_launches(llvm::Function& entry, int64_t threads, int64_t resident_blocks) {
  llvm::LLVMContext& context = entry.getContext();
  for (const auto& [name, number] :
       {std::pair{"maxntidx", threads}, std::pair{"minctasm", resident_blocks}}) {
    llvm::Constant* value = llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), number);
    entry.getParent()
        ->getOrInsertNamedMetadata("nvvm.annotations")
        ->addOperand(llvm::MDNode::get(
            context, {llvm::ValueAsMetadata::get(&entry), llvm::MDString::get(context, name),
                      llvm::ValueAsMetadata::get(value)}));
  }
}

#endif

}  // namespace hone::codegen
