#include "compiler/codegen/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>

#include <array>
#include <mutex>
#include <vector>

#include "compiler/codegen/compile_unit.h"
#include "support/error.h"
#include "support/files.h"

LLD_HAS_DRIVER(elf)

namespace hone::codegen {
namespace {

namespace fs = std::filesystem;

// What runtime/libc.h declares.
constexpr std::array kLibcFunctions{"clock_gettime",  "free",         "posix_memalign",
                                    "pthread_create", "pthread_join", "pthread_sigmask",
                                    "sched_yield",    "sigfillset",   "syscall"};

void link(std::string_view object, const fs::path& output, std::vector<std::string> arguments) {
  const TemporaryFolder folder;
  write_file(folder.path() / "unit.o", object);
  arguments.insert(arguments.begin(),
                   {"ld.lld", "-shared", "--threads=1", "--no-undefined", "-Bsymbolic", "-z", "now", "-z",
                    "noexecstack", "--eh-frame-hdr", "-o", output, folder.path() / "unit.o"});
  std::vector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());

  static std::mutex lld_is_not_reentrant;
  const std::lock_guard lock(lld_is_not_reentrant);
  std::string complaint;
  llvm::raw_string_ostream complaints(complaint);
  if (lld::lldMain(words, complaints, complaints, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw failure("cannot link " + output.filename().string() + ": " + complaint);
  }
}

// Stands in for the C library while linking: it has the same soname and names, and no code.
void write_libc_stub(const Target& target, const fs::path& file) {
  Unit stub;
  for (const char* name : kLibcFunctions) {
    stub.functions[name] = {};
    stub.exports[name] = name;
  }
  link(compile_unit(stub, target), file, {"--soname=libc.so.6"});
}

}  // namespace

void write_shared_object(std::string_view object, const Target& target, const fs::path& file) {
  const TemporaryFolder folder;
  write_libc_stub(target, folder.path() / "libc.so");
  link(object, file,
       {"--soname=" + file.filename().string(), "-z", "lrodata-after-bss", folder.path() / "libc.so"});
}

std::string link_standalone(std::string_view object) {
  const TemporaryFolder folder;
  link(object, folder.path() / "unit.so", {});
  return read_file(folder.path() / "unit.so");
}

void write_archive(std::string_view object, const std::string& member, const fs::path& file) {
  const llvm::NewArchiveMember contents(llvm::MemoryBufferRef(object, member));
  if (llvm::Error error =
          llvm::writeArchive(file.string(), contents, llvm::SymtabWritingMode::NormalSymtab,
                             llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false)) {
    throw failure("cannot write " + file.string() + ": " + llvm::toString(std::move(error)));
  }
}

}  // namespace hone::codegen
