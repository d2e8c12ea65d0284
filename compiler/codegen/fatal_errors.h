// Inside this folder: LLVM is built without exceptions, so it aborts on a fatal error, and one that is thrown
// through it leaves its objects half changed.
#pragma once

namespace llvm {
class LLVMContext;
}

namespace hone::codegen {

// While one lives, a fatal error of LLVM's or a failed allocation on its thread calls std::terminate, with an
// exception that says why.
class InsideLlvm {
 public:
  InsideLlvm();
  InsideLlvm(const InsideLlvm&) = delete;
  InsideLlvm& operator=(const InsideLlvm&) = delete;
  ~InsideLlvm();
};

// The same for the errors that LLVM reports to a context, after which it would exit.
void terminate_on_errors(llvm::LLVMContext& context);

}  // namespace hone::codegen
