#include "device_agent/probe/emulator.h"

#include <algorithm>
#include <array>

#include "device_agent/probe/probe.h"
#include "device_agent/probe/programs.h"
#include "support/error.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

fs::path write_program(const fs::path& file, std::string_view bytes) {
  write_file(file, bytes);
  fs::permissions(file, fs::perms::owner_exec, fs::perm_options::add);
  return file;
}

fs::path find_arm64_c_library() {
  for (const char* folder : {"/usr/aarch64-linux-gnu/lib", "/usr/lib/aarch64-linux-gnu"}) {
    if (fs::exists(fs::path(folder) / "libc.so.6")) return folder;
  }
  throw bad_input("emulating Arm64 needs its C library; `apt install libc6-arm64-cross` has it");
}

// The error from starting a probe with `command`, or nothing if the probe answers.
std::optional<std::string> complaint_of(const std::vector<std::string>& command) {
  try {
    Probe(command).ask(PROBE_FEATURES);
  } catch (const Error& error) {
    return error.what();
  }
  return {};
}

}  // namespace

Emulator::Emulator(const Target& target) {
  if (target.architecture == Architecture::x86_64)
    throw bad_input("--emulate takes a --target of Arm64 or Hexagon, and " + target.name + " is neither");
  const std::string name = target.is_hexagon() ? "qemu-hexagon" : "qemu-aarch64";
  const std::optional<fs::path> program = find_program(name);
  if (!program)
    throw bad_input("emulating " + target.name + " needs " + name +
                    " on the PATH; `apt install qemu-user` has it");
  command_ = {fs::canonical(*program)};
  hardware_ = name;
  unit_ = target.is_hexagon() ? "packets" : "instructions";
  if (target.is_hexagon()) {
    command_.push_back(write_program(folder() / "probe", emulated_hexagon_probe()));
  } else {
    prepare_arm64(target);
  }
  if (const std::optional<std::string> complaint = complaint_of(command_))
    throw bad_input(name + " cannot run hone's probe; Debian's can. It says: " + *complaint);
  if (target.is_hexagon()) {
    add_plugin(alignment_plugin());
  } else {
    add_counter();
  }
}

std::optional<std::string> Emulator::add_plugin(std::string_view plugin) {
  std::vector<std::string> extended = command_;
  extended.insert(extended.begin() + 1, {"-plugin", write_program(folder() / "plugin.so", plugin)});
  std::optional<std::string> complaint = complaint_of(extended);
  if (!complaint) command_ = extended;
  return complaint;
}

void Emulator::add_counter() {
  if (const std::optional<std::string> complaint = add_plugin(counter_plugin())) {
    no_counts_ =
        command_[0] +
        " runs libraries but gives no costs, since it cannot load the plug-in that counts instructions. "
        "Debian 12's can; or put one that is built with --enable-plugins on the PATH. It says: " +
        *complaint;
  }
}

void Emulator::require_counts() const {
  if (no_counts_) throw bad_input(*no_counts_);
}

// Emulates the oldest processor that has the target's features. glibc stands in for Android's libraries.
void Emulator::prepare_arm64(const Target& target) {
  const std::string cpu = target.has("i8mm") || target.has("bf16") ? "max"
                          : target.features.empty()                ? "cortex-a53"
                                                                   : "cortex-a76";
  hardware_ += " as " + cpu;
  const fs::path system = find_arm64_c_library();
  const fs::path libraries = folder() / "lib";
  fs::create_directory(libraries);
  fs::create_symlink(system / "ld-linux-aarch64.so.1", libraries / "ld-linux-aarch64.so.1");
  for (const char* name : {"libc.so.6", "libc.so", "libdl.so"})
    fs::create_symlink(system / "libc.so.6", libraries / name);
  command_.insert(command_.end(), {"-cpu", cpu == "max" ? "max,sve=off,sme=off,pauth=off" : cpu, "-L",
                                   folder(), "-E", "LD_LIBRARY_PATH=/lib", "-U", "LD_PRELOAD",
                                   write_program(folder() / "probe", emulated_arm64_probe())});
}

}  // namespace hone
