#include "compiler/codegen/link.h"

#include <fmt/format.h>
#include <lld/Common/Driver.h>
#include <llvm/Object/ArchiveWriter.h>
#include <llvm/Object/ELFObjectFile.h>

#include <algorithm>
#include <cstring>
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

std::string_view hexagon_builtins();  // An object file, embedded by this folder's CMakeLists.txt.

namespace codegen {
namespace {

namespace fs = std::filesystem;

using Words = std::vector<std::string>;

// The functions that runtime/ imports, by the soname of the system library that has them.
std::map<std::string, Words> system_libraries(const Target& target) {
  if (target.is_hexagon()) {
    return {{"shell",
             {"HAP_perf_get_time_us", "HAP_power_set", "free", "memalign", "qurt_futex_wait",
              "qurt_futex_wake", "qurt_hvx_lock", "qurt_hvx_unlock", "qurt_thread_create", "qurt_thread_exit",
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
    // The linker gives its reasons only as text.
    const bool lacks_room = std::ranges::any_of(kErrorsOfNoRoom, [&](int error) {
      return complaint.find(system_message(error)) != std::string::npos;
    });
    throw failure("cannot link " + output.filename().string() + ": " + complaint,
                  lacks_room ? Shortage::room : Shortage::none);
  }
}

// Writes a stub to link against: it has a system library's soname and symbols, but empty functions.
void write_stand_in(const Target& target, const Words& functions, const fs::path& file) {
  Unit unit;
  for (const std::string& name : functions) {
    unit.functions[name] = {};
    unit.exports[name] = name;
  }
  link(compile_unit(unit, target), target, file, {"--soname=" + file.filename().string()});
}

template <typename T>
T checked(llvm::Expected<T> result) {
  if (!result) throw failure("cannot make a library: " + llvm::toString(result.takeError()));
  return std::move(*result);
}

struct Section {
  size_t header = 0;  // The file offset of the section's header.
  int64_t offset = 0;
  int64_t bytes = 0;
};

std::optional<Section> find_weights(llvm::StringRef elf) {
  const auto file = checked(llvm::object::ObjectFile::createELFObjectFile({elf, "library"}));
  for (const llvm::object::ELFSectionRef section : file->sections()) {
    if (checked(section.getName()) != kWeightsSection) continue;
    return Section{section.getRawDataRefImpl().p - reinterpret_cast<uintptr_t>(elf.data()),
                   static_cast<int64_t>(section.getOffset()), static_cast<int64_t>(section.getSize())};
  }
  return {};
}

// Patches a 64-bit object's section header, so that the section's contents can be appended to the object.
void move_to_end(std::string& object, const Section& section) {
  llvm::ELF::Elf64_Shdr header{};
  ensure(object[llvm::ELF::EI_CLASS] == llvm::ELF::ELFCLASS64,
         "an archive with weights is for a 64-bit processor");
  std::memcpy(&header, &object[section.header], sizeof(header));
  object.resize(llvm::alignTo(object.size(), header.sh_addralign));
  header.sh_type = llvm::ELF::SHT_PROGBITS;
  header.sh_offset = object.size();
  std::memcpy(&object[section.header], &header, sizeof(header));
}

}  // namespace

FilePlace write_shared_object(std::string_view object, const Target& target, const fs::path& file) {
  const TemporaryFolder folder;
  // An output section takes space in the file if any of its input sections is PROGBITS, even an empty one.
  const fs::path script = folder.path() / "weights.ld";
  write_file(script,
             fmt::format("OVERWRITE_SECTIONS {{ {0} : {{ KEEP(*({0}.empty)) *({0}) }} }}", kWeightsSection));
  const std::string soname = "--soname=" + file.filename().string();
  Words arguments{soname, "-T", script, "-z", "lrodata-after-bss", "--as-needed"};
  for (const auto& [library, functions] : system_libraries(target)) {
    write_stand_in(target, functions, folder.path() / library);
    arguments.push_back(folder.path() / library);
  }
  link(object, target, file, arguments);
  // The DSP's FastRPC shell provides the imports, but cannot be named as a dependency. So link again without
  // its stub; the first link has shown that no other symbol is missing. Google Play requires 16 KB pages of
  // every library in an app.
  if (target.is_hexagon())
    link(object, target, file, {soname, "-T", script, "-z", "undefs", "-z", "max-page-size=16384"});

  const InsideLlvm inside;
  const auto linked =
      checked(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(file.string(), false, false)));
  if (target.is_hexagon()) {
    FileWriter writer(FilePlace{file, place_of_hexagon_version(linked->getBuffer())});
    writer.write(hexagon_version());
    writer.close();
  }
  return {file, find_weights(linked->getBuffer()).value_or(Section()).offset};
}

std::string link_standalone(std::string_view object, const Target& target) {
  const TemporaryFolder folder;
  link(object, target, folder.path() / "unit.so", {});
  const std::string linked = read_file(folder.path() / "unit.so");
  return target.is_hexagon() ? with_hexagon_version(linked) : linked;
}

FilePlace write_archive(std::string object, const std::string& member, const fs::path& file) {
  const InsideLlvm inside;
  const std::optional<Section> weights = find_weights(object);
  const int64_t missing = weights ? weights->bytes : 0;
  object.resize(llvm::alignTo(object.size(), 2));
  if (weights) move_to_end(object, *weights);
  const llvm::NewArchiveMember contents(llvm::MemoryBufferRef(object, member));
  std::string archive =
      checked(llvm::writeArchiveToBuffer(contents, llvm::SymtabWritingMode::NormalSymtab,
                                         llvm::object::Archive::K_GNU, /*Deterministic=*/true,
                                         /*Thin=*/false))
          ->getBuffer()
          .str();
  // The object is the last member. Its header ends with its size in ten digits, and then two more bytes.
  const std::string size = fmt::format("{:<10}", std::ssize(object) + missing);
  if (size.size() > 10) throw bad_input("a static library holds less than 10 GB, and the weights take more");
  archive.replace(archive.size() - object.size() - 12, size.size(), size);
  write_file(file, archive);
  return {file, std::ssize(archive)};
}

}  // namespace codegen
}  // namespace hone
