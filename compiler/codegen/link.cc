#include "compiler/codegen/link.h"

#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>

#include <map>
#include <mutex>
#include <vector>

#include "compiler/codegen/compile_unit.h"
#include "compiler/codegen/fatal_errors.h"
#include "support/error.h"
#include "support/files.h"
#include "support/hexagon_object.h"

LLD_HAS_DRIVER(elf)

namespace hone {

std::string_view hexagon_builtins();  // An object, through this folder's CMakeLists.txt.

namespace codegen {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

// Each of the system's libraries by its soname, with what runtime/ declares of it.
std::map<std::string, Words> system_libraries(const Target& target) {
  if (target.is_hexagon()) {
    return {{"shell",
             {"HAP_perf_get_time_us", "free", "memalign", "qurt_futex_wait", "qurt_futex_wake",
              "qurt_hvx_lock", "qurt_hvx_unlock", "qurt_thread_create", "qurt_thread_exit",
              "qurt_thread_get_id", "qurt_thread_get_priority", "qurt_thread_join"}}};
  }
  Words libc{"clock_gettime",  "free",         "getauxval",       "posix_memalign",
             "pthread_create", "pthread_join", "pthread_sigmask", "sched_yield",
             "sigfillset",     "syscall"};
  const Words loader{"dlclose", "dlopen", "dlsym"};
  libc.insert(libc.end(), {"memcpy", "memset"});
  if (target.is_android()) return {{"libc.so", libc}, {"libdl.so", loader}};
  libc.insert(libc.end(), loader.begin(), loader.end());
  return {{"libc.so.6", libc}};
}

void link(std::string_view object, const Target& target, const fs::path& output, Words arguments) {
  const TemporaryFolder folder;
  write_file(folder.path() / "unit.o", object);
  const auto add = [&](const Words& more) { arguments.insert(arguments.begin(), more.begin(), more.end()); };
  // Android's pages may have 16 KB, and those of other Arm systems 64.
  if (target.is_android()) add({"-z", "max-page-size=16384"});
  if (target.is_hexagon()) {
    write_file(folder.path() / "builtins.o", hexagon_builtins());
    add({folder.path() / "builtins.o", "--gc-sections", "--hash-style=sysv", "--no-rosegment", "-z",
         "norelro", "-z", "max-page-size=4096", "-z", "separate-loadable-segments"});
  }
  add({"ld.lld", "-shared", "--threads=1", "--no-undefined", "-Bsymbolic", "-z", "now", "-z", "noexecstack",
       "--eh-frame-hdr", "-o", output, folder.path() / "unit.o"});
  std::vector<const char*> words;
  for (const std::string& argument : arguments) words.push_back(argument.c_str());

  static std::mutex lld_is_not_reentrant;
  const std::lock_guard lock(lld_is_not_reentrant);
  const InsideLlvm inside;
  std::string complaint;
  llvm::raw_string_ostream complaints(complaint);
  if (lld::lldMain(words, complaints, complaints, {{lld::Gnu, &lld::elf::link}}).retCode != 0) {
    throw failure("cannot link " + output.filename().string() + ": " + complaint);
  }
}

// Stands in for a library while linking: it has the same soname and names, and no code.
void write_stand_in(const Target& target, const Words& functions, const fs::path& file) {
  Unit unit;
  for (const std::string& name : functions) {
    unit.functions[name] = {};
    unit.exports[name] = name;
  }
  link(compile_unit(unit, target), target, file, {"--soname=" + file.filename().string()});
}

}  // namespace

void write_shared_object(std::string_view object, const Target& target, const fs::path& file) {
  const TemporaryFolder folder;
  const std::string soname = "--soname=" + file.filename().string();
  Words arguments{soname, "-z", "lrodata-after-bss", "--as-needed"};
  for (const auto& [library, functions] : system_libraries(target)) {
    write_stand_in(target, functions, folder.path() / library);
    arguments.push_back(folder.path() / library);
  }
  link(object, target, file, arguments);
  // The DSP's shell is no library that can be named. The first link has shown that nothing else is missing.
  if (!target.is_hexagon()) return;
  link(object, target, file, {soname, "-z", "undefs"});
  write_file(file, with_hexagon_version(read_file(file)));
}

std::string link_standalone(std::string_view object, const Target& target) {
  const TemporaryFolder folder;
  link(object, target, folder.path() / "unit.so", {});
  const std::string linked = read_file(folder.path() / "unit.so");
  return target.is_hexagon() ? with_hexagon_version(linked) : linked;
}

void write_archive(std::string_view object, const std::string& member, const fs::path& file) {
  const InsideLlvm inside;
  const llvm::NewArchiveMember contents(llvm::MemoryBufferRef(object, member));
  if (llvm::Error error =
          llvm::writeArchive(file.string(), contents, llvm::SymtabWritingMode::NormalSymtab,
                             llvm::object::Archive::K_GNU, /*Deterministic=*/true, /*Thin=*/false)) {
    throw failure("cannot write " + file.string() + ": " + llvm::toString(std::move(error)));
  }
}

}  // namespace codegen
}  // namespace hone
