// Shuts a process in before it touches what it cannot trust: the runner before it loads code, and a compile
// worker before it reads a model. There is no way back out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

// From here on, this process and its threads reach no network and no other process, start no program, write
// no file, and take at most so much memory. Where the kernel has Landlock they read no file but in `folder`,
// which may be empty. Throws if the kernel cannot filter system calls.
void enter_sandbox(int64_t memory_bytes, const std::string& folder);

// The same for a process with a CUDA context, but with no limit on memory. It may also read the system's
// libraries, and use NVIDIA's devices. Without Landlock, that lets it write to any file that it may open.
void enter_gpu_sandbox(const std::string& folder);

// The same for a process that is about to become `emulator`. That may also read the system's libraries. It
// may start another program in its own place, which is as shut in.
void enter_emulators_sandbox(int64_t memory_bytes, const std::string& folder, const std::string& emulator);

struct CompilersPlaces {
  std::vector<std::string> readable;  // Folders, as are the next.
  std::vector<std::string> writable;
  std::string assembler;  // The one program that it may start, which is as shut in. May be empty.
};

// From here on, this process reaches no network and no other process. Where the kernel has Landlock, it uses
// no files but those of `places` and the system's descriptions of the processor and of this process. It makes
// no links. Throws if the kernel cannot filter system calls.
void enter_compilers_sandbox(const CompilersPlaces& places);

bool kernel_has_landlock();

}  // namespace hone
