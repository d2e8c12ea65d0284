#include "compiler/codegen/fatal_errors.h"

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/Support/ErrorHandling.h>

#include <mutex>
#include <new>

#include "support/error.h"

namespace hone::codegen {
namespace {

thread_local int depth = 0;

template <typename Exception>
[[noreturn]] void terminate_with(const Exception& cause) {
  try {
    throw cause;
  } catch (...) {
    std::terminate();
  }
}

class ErrorHandler : public llvm::DiagnosticHandler {
 public:
  bool handleDiagnostics(const llvm::DiagnosticInfo& diagnostic) override {
    if (diagnostic.getSeverity() != llvm::DS_Error) return false;
    std::string reason;
    llvm::raw_string_ostream stream(reason);
    llvm::DiagnosticPrinterRawOStream printer(stream);
    diagnostic.print(printer);
    terminate_with(failure("LLVM failed: " + reason));
  }
};

void install_handlers() {
  llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
    terminate_with(failure(std::string("LLVM failed: ") + reason));
  });
  llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { terminate_with(std::bad_alloc()); });
  std::set_new_handler([] {
    if (depth > 0) terminate_with(std::bad_alloc());
    throw std::bad_alloc();
  });
}

}  // namespace

InsideLlvm::InsideLlvm() {
  static std::once_flag installed;
  std::call_once(installed, install_handlers);
  ++depth;
}

InsideLlvm::~InsideLlvm() { --depth; }

void terminate_on_errors(llvm::LLVMContext& context) {
  context.setDiagnosticHandler(std::make_unique<ErrorHandler>());
}

}  // namespace hone::codegen
