// Inside this folder: reporting LLVM's fatal errors. LLVM is built without exceptions, so it aborts on such
// an error, and throwing through it would leave its objects inconsistent.
#pragma once

namespace llvm {
class LLVMContext;
}

namespace hone::codegen {

// While an InsideLlvm exists, an LLVM fatal error or a failed allocation on its thread calls std::terminate.
// The current exception then gives the cause.
class InsideLlvm {
 public:
  InsideLlvm();
  InsideLlvm(const InsideLlvm&) = delete;
  InsideLlvm& operator=(const InsideLlvm&) = delete;
  ~InsideLlvm();
};

// Also calls std::terminate for errors reported to this context, on which LLVM would otherwise exit.
void terminate_on_errors(llvm::LLVMContext& context);

}  // namespace hone::codegen
