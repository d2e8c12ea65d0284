// Sandboxes a process with seccomp and Landlock before it touches untrusted data: the runner before it loads
// code, and a compile worker before it reads a model. A sandbox cannot be left.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hone {

// From here on, this process and its threads cannot reach the network or another process, start a program,
// write a file, or use more than `memory_bytes`. If the kernel has Landlock, they can read only the files in
// `folder`, or none if that is an empty string. Throws if the kernel cannot filter system calls.
void enter_sandbox(int64_t memory_bytes, const std::string& folder);

// The same for a process that uses a GPU, but with no limit on memory. It may also read the system's
// libraries, /proc and /sys, and use NVIDIA's devices. Without Landlock, that lets it write to any file that
// it may open.
//
// It takes two steps. Landlock covers only the threads that start after it, so files are hidden before the
// driver is loaded. The system calls are filtered once the CUDA context exists.
void hide_files_from_gpu_driver(const std::string& folder);
void enter_gpu_sandbox();

// The same for a process that is about to exec `emulator`. The emulator may also read the system's libraries,
// and may exec another program, which inherits the sandbox.
void enter_emulators_sandbox(int64_t memory_bytes, const std::string& folder, const std::string& emulator);

struct CompilersPlaces {
  std::vector<std::string> readable;  // Both lists hold folders.
  std::vector<std::string> writable;
  std::string assembler;  // The one program that may be started. It inherits the sandbox. May be empty.
};

// From here on, this process cannot reach the network or another process, or make links. If the kernel has
// Landlock, it can use only the files in `places`, and the system's descriptions of the processor and of this
// process. Throws if the kernel cannot filter system calls.
void enter_compilers_sandbox(const CompilersPlaces& places);

bool kernel_has_landlock();

}  // namespace hone
