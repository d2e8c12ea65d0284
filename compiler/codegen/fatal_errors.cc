#include "compiler/codegen/fatal_errors.h"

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

}  // namespace hone::codegen
